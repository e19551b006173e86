"""Readers for SSH keys and certificate subjects, and the event CA. Nothing here needs Django."""
