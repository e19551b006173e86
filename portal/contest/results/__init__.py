"""Publishing, exporting and archiving results."""
