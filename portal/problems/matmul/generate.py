"""generate nSIZE: reads a seed on stdin, and prints the size and a number for the harness's matrices."""

import sys
import zlib

kind = sys.argv[1]
print(int(kind.removeprefix("n")), zlib.crc32(kind.encode() + sys.stdin.buffer.read().strip()))
