"""The reader of SSH keys, and the text handling that it shares with the readers of certificates."""
