"""Turn sources into programs."""
