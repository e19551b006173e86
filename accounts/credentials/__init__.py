"""People's SSH keys and certificate subjects, and an event's own CA."""
