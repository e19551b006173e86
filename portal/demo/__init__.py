"""A portal with lab sites and a sample event."""
