"""Readers for rosters, keys and certificates, and helpers for text and names. None imports Django."""
