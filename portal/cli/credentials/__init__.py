"""Commands for SSH keys and certificates."""
