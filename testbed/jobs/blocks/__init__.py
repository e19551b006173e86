"""Blocks: batch jobs whose workers take one short job after another."""
