"""generate KIND: reads a seed on stdin, and prints a size, a skew and a number for the harness's bytes."""

import sys
import zlib

# How many bytes, and how many in 256 of them have one and the same value.
KINDS = {
    "sample": (1000, 64),
    "one": (1, 0),
    "odd": (100_003, 0),
    "same": (70_000, 256),
    "small": (10**6, 0),
    "large": (10**8, 0),
    "skewed": (10**8, 230),
}

kind = sys.argv[1]
print(*KINDS[kind], zlib.crc32(kind.encode() + sys.stdin.buffer.read().strip()))
