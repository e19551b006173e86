"""The front end's own databases and settings: passwd, the directory, sshd and the grid-mapfile."""
