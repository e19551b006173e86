"""check INPUT ANSWER OUTPUT: exits 0 if OUTPUT has the counts of ANSWER, else 42."""

import sys
from pathlib import Path

RIGHT, WRONG = 0, 42
BINS = 256


def mistake(expected: list[str], found: list[str]) -> str:
    if len(found) != len(expected):
        return "The output is not the harness's counts. Print to stderr, not to stdout."
    for index, (count, wanted) in enumerate(zip(found, expected)):
        if count != wanted:
            return f"After call {index // BINS + 1}, bin {index % BINS} holds {count[:20]}, not {wanted}."
    return ""


if __name__ == "__main__":
    answer, output = (Path(name).read_text("latin-1").split() for name in sys.argv[2:])
    if message := mistake(answer, output):
        print(message)
    sys.exit(WRONG if message else RIGHT)
