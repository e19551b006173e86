"""generate KIND: reads a seed on stdin and writes an input to stdout."""

import random
import sys

# For each kind: how many numbers, and below what.
KINDS = {"ranked": (500_000, 1_000_000), "sample": (10, 10), "empty": (0, 1), "same": (1000, 1)}


def main() -> None:
    count, bound = KINDS[sys.argv[1]]
    # Only random() is promised to give the same numbers in every version of Python.
    uniform = random.Random(sys.stdin.read().strip()).random
    print("\n".join([str(count), *(str(int(uniform() * bound)) for _ in range(count))]))


if __name__ == "__main__":
    main()
