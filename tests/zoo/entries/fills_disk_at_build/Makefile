# Files that are nearly all holes fit in the build's scratch space, and would fill the node's disk if copied.
solve: solve.c
	cc -O2 -o solve solve.c
	truncate -s 100M a b c
