"""Keeping the accounts on each site as they should be, through its agent."""
