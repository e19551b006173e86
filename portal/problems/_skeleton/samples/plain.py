"""A sample entry: a set drops the repeats."""

import sys

with open(sys.argv[1]) as file:
    print(len(set(file.read().split()[1:])))
