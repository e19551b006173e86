"""check INPUT ANSWER OUTPUT: exits 0 if each checksum in OUTPUT is close to its own in ANSWER, else 42."""

import sys
from pathlib import Path

RIGHT, WRONG = 0, 42
# For each element. Another order of additions errs by far less, and single precision by far more.
TOLERANCE = 1e-12


def mistake(size: int, expected: list[float], words: list[bytes]) -> str:
    try:
        found = [float(word) for word in words]
    except ValueError:
        found = []
    if len(found) != len(expected):
        return "The output is not the harness's checksums. Print to stderr, not to stdout."
    for call, (value, wanted) in enumerate(zip(found, expected), 1):
        # Written this way round because every comparison with NaN is false.
        if not abs(value - wanted) <= TOLERANCE * size * size:
            return f"After call {call} with n = {size}, the checksum of C is {value}, not {wanted}."
    return ""


if __name__ == "__main__":
    given, answer, output = (Path(name).read_bytes().split() for name in sys.argv[1:])
    if message := mistake(int(given[0]), [float(word) for word in answer], output):
        print(message)
    sys.exit(WRONG if message else RIGHT)
