"""Adding a site, bringing it into use, and removing it."""
