"""generate KIND: reads a seed on stdin and writes a range to stdout."""

import random
import sys

HIGH_FLYER = 1_410_123_943
FIXED = {"sample": (5, 10), "one": (1, 1), "tie": (12, 13), "high": (HIGH_FLYER - 500, HIGH_FLYER + 500)}
RANKED_LENGTH = 1_000_000


def main() -> None:
    # Only random() is promised to give the same numbers in every version of Python.
    first = 10**9 + int(random.Random(sys.stdin.read().strip()).random() * (10**9 - RANKED_LENGTH))
    print(*((first, first + RANKED_LENGTH - 1) if sys.argv[1] == "ranked" else FIXED[sys.argv[1]]))


if __name__ == "__main__":
    main()
