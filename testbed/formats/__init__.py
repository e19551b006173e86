"""Readers and writers of site catalogues, job files and node lists. Nothing here imports Django."""
