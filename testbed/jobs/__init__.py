"""Runs and their jobs on sites. Other code calls `runs`, and `dispatch` works through a site's queue."""
