"""check INPUT ANSWER OUTPUT: exits 0 if OUTPUT is right, and 42 if it is wrong.

ANSWER is what the reference printed. OUTPUT is the entry's, so it may hold any bytes at all.
"""

import sys

RIGHT, WRONG = 0, 42


def main() -> int:
    with open(sys.argv[2], "rb") as answer, open(sys.argv[3], "rb") as output:
        return RIGHT if output.read().split() == answer.read().split() else WRONG


if __name__ == "__main__":
    sys.exit(main())
