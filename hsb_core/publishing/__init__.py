"""Notebook parameters and the book build."""
