"""Builds and runs the sites: their file systems, namespaces and services."""
