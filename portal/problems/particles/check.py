"""check INPUT ANSWER OUTPUT: exits 0 if each particle in OUTPUT is close to its place in ANSWER, else 42."""

import sys
from pathlib import Path

RIGHT, WRONG = 0, 42
# The motion is chaotic. Two correct programs that add in different orders end about 1e-12 apart after
# 100 steps, 1e-9 after 300 and over 1e-7 after 400. Measure that again if you change the steps or the forces.
TOLERANCE = 1e-6


def mistake(expected: list[float], words: list[bytes]) -> str:
    try:
        found = [float(word) for word in words]
    except ValueError:
        found = []
    if len(found) != len(expected):
        return "The output is not the harness's list of places. Print to stderr, not to stdout."
    for index, (value, wanted) in enumerate(zip(found, expected)):
        # Written this way round because every comparison with NaN is false.
        if not abs(value - wanted) <= TOLERANCE:
            return f"Particle {index // 2} ends at {'xy'[index % 2]} = {value}, not {wanted}."
    return ""


if __name__ == "__main__":
    answer, output = (Path(name).read_bytes().split() for name in sys.argv[2:])
    if message := mistake([float(word) for word in answer], output):
        print(message)
    sys.exit(WRONG if message else RIGHT)
