"""The site's policy, the agent's record, and safe ways to run programs and write files."""
