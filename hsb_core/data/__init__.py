"""Images and slabs, as NumPy arrays."""
