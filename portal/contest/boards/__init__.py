"""Leaderboards, and which entry stands for each team."""
