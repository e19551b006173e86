"""Runs that span sites."""
