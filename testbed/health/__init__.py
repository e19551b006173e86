"""Checking sites, and telling people when one breaks."""
