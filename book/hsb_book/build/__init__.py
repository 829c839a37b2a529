"""Runs the notebooks and compiles the book."""
