"""Runs the whole portal as one command."""
