"""generate KIND: reads a seed on stdin and writes a box of particles to stdout."""

import random
import sys

# The particles, the box's side, the side of the square that they start in, and the steps.
# More steps need a wider tolerance: see check.py.
KINDS = {
    "ranked": (20_000, 100, 100, 100),
    "sample": (24, 4, 4, 20),
    "alone": (1, 2, 2, 100),
    "tiny": (3, 1, 1, 100),
    "corner": (150, 13, 6, 100),
}


def main() -> None:
    kind = sys.argv[1]
    count, side, filled, steps = KINDS[kind]
    # Only random() is promised to give the same numbers in every version of Python.
    uniform = random.Random(kind + sys.stdin.read().strip()).random
    print(count, side, steps)
    for _ in range(count):
        x, y, vx, vy = filled * uniform(), filled * uniform(), 4 * uniform() - 2, 4 * uniform() - 2
        print(f"{x:.6f} {y:.6f} {vx:.6f} {vy:.6f}")


if __name__ == "__main__":
    main()
