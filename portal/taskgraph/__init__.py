"""The task-graph monitor. Its drawing code is in portal/static/monitor."""
