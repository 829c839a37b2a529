"""Runs, their stored results, and what the papers claim of them."""
