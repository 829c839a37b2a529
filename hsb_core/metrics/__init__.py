"""What counts of predictions say about a model."""
