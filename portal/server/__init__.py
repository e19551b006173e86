"""Running and looking after the portal's own processes."""
