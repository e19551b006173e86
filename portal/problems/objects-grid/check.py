"""check INPUT ANSWER OUTPUT: exits 0 if OUTPUT is the number in ANSWER, and 42 if it isn't."""

import sys

RIGHT, WRONG = 0, 42


def main() -> int:
    with open(sys.argv[2], "rb") as answer, open(sys.argv[3], "rb") as output:
        expected = b"%d" % int(answer.read())
        return RIGHT if output.read().split() == [expected] else WRONG


if __name__ == "__main__":
    sys.exit(main())
