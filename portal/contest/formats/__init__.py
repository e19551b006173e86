"""Entries, problem packages, ranking and the results archive. Nothing here imports Django."""
