"""check INPUT ANSWER OUTPUT: exits 0 if each number in OUTPUT is close to its own in ANSWER, else 42."""

import sys

RIGHT, WRONG = 0, 42
TOLERANCE = 1e-6
FORTRAN_EXPONENTS = bytes.maketrans(b"dD", b"ee")


def is_close(word: bytes, expected: float) -> bool:
    try:
        value = float(word)
    except ValueError:
        return False
    # Written this way round because every comparison with NaN is false.
    return abs(value - expected) <= TOLERANCE * abs(expected)


def main() -> int:
    with open(sys.argv[2], "rb") as answer, open(sys.argv[3], "rb") as output:
        expected = [float(word) for word in answer.read().split()]
        words = output.read().translate(FORTRAN_EXPONENTS).split()
    return RIGHT if len(words) == len(expected) and all(map(is_close, words, expected)) else WRONG


if __name__ == "__main__":
    sys.exit(main())
