"""check INPUT ANSWER OUTPUT: exits 0 if OUTPUT has the lines of ANSWER, else 42. It never reads INPUT."""

import sys
from itertools import zip_longest
from pathlib import Path

RIGHT, WRONG = 0, 42


def lines(name: str) -> list[str]:
    return [" ".join(line.split()) for line in Path(name).read_text("latin-1").strip().splitlines()]


def main() -> int:
    for number, (wanted, found) in enumerate(zip_longest(*map(lines, sys.argv[2:]), fillvalue=""), 1):
        if found != wanted:
            print(f"Line {number} is {found[:80]!a}, not {wanted[:80]!a}.")
            return WRONG
    return RIGHT


if __name__ == "__main__":
    sys.exit(main())
