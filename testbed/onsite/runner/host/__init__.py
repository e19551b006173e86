"""The machine that the runner is on: its CPUs, lock, cgroups and files, and the site's agent."""
