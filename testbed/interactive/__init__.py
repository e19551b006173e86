"""Participants working on a site by hand. See docs/interactive.md."""
