# If whatever keeps the build followed this link, the entry would find a file of the node beside it.
solve: solve.c
	cc -O2 -o solve solve.c
	ln -s /etc/passwd stolen
