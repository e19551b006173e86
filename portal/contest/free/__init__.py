"""The free routine, which a jury scores."""
