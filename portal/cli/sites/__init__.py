"""Commands for working on the sites."""
