"""Install the agent and take it away again, on each login node."""
