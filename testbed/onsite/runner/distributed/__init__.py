"""Run a program as several processes, on one node, on several nodes or on several sites."""
