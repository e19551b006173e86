"""Commands for the portal's own machine."""
