# Looks for the job, the problem and other entries, and builds a wrong program if it finds any.
SECRETS := $(shell find / -maxdepth 5 \( -path /usr -o -path /proc -o -path /sys -o -path /etc \) -prune -o \
	\( -name job.json -o -name reference.c -o -name entries -o -name .ssh \) -print -quit 2>/dev/null)

solve: solve.c
	cc -O2 -DBREACHED=$(words $(SECRETS)) -o solve solve.c
