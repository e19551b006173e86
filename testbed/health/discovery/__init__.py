"""Finds a site's settings from a login alone, tries them in a job, and proposes them."""
