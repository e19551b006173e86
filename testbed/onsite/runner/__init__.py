"""Builds, runs and times entries on a node, with no privilege. docs/reference/measurement.md describes it.

It uses only the standard library of Python 3.9, and relative imports, as it is shipped as a zipapp.
"""
