"""generate KIND: reads a seed on stdin and writes a cluster of stars to stdout."""

import random
import sys

COUNTS = {"ranked": 16384, "sample": 12, "alone": 1, "pair": 2, "distant": 301, "heavy": 517}


def main() -> None:
    kind = sys.argv[1]
    # Only random() is promised to give the same numbers in every version of Python.
    uniform = random.Random(kind + sys.stdin.read().strip()).random
    # Single precision can't tell stars apart this far out.
    centre = 100_000 if kind == "distant" else 0
    masses: dict[str, float] = {}
    while len(masses) < COUNTS[kind]:
        x, y, z = 2 * uniform() - 1, 2 * uniform() - 1, 2 * uniform() - 1
        if x * x + y * y + z * z <= 1:
            scale = 0.1 + 0.9 * uniform()
            place = " ".join(f"{round(centre + scale * value, 6) + 0.0:.6f}" for value in (x, y, z))
            masses[place] = 1e9 if kind == "heavy" and not masses else 0.5 + 1.5 * uniform()
    print(len(masses))
    print("\n".join(f"{place} {mass:.4f}" for place, mass in masses.items()))


if __name__ == "__main__":
    main()
