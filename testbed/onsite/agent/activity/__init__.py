"""What accounts are running: processes, batch jobs and crontabs, here and on the nodes."""
