"""A tiny problem in fragments. Each starts with a number, and the answer is their sum."""

from portal.contest.formats.problems.packages import read_folder, skeleton

MANIFEST = """format = 1
name = "summing"
title = "Summing"
programs = {generator = "generate.c", checker = "check.py", reference = "reference.py"}
inputs = {fragments = true, gate = ["1"], sample = "2", ranked = "RANKED"}
limits = {seconds = 60, memory_mb = 256, input_mb = 1}
shape = {pool = true, sites = 2, nodes = 2}
"""
# A kind is the number of fragments, and perhaps "x" and the kilobytes in each.
GENERATOR = r"""#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
int main(int argc, char **argv) {
    long count = 0, kilobytes = 0, base = 0, sum = 0;
    sscanf(argv[1], "%ldx%ld", &count, &kilobytes);
    for (int c; (c = getchar()) != EOF;) base = (base * 31 + c) % 1000000007;
    for (long n = 0; n < count; n++) sum += base + n;
    if (!strcmp(argv[2], "count")) printf("%ld\n", count);
    if (!strcmp(argv[2], "answer")) printf("%ld\n", sum);
    if (!strcmp(argv[2], "fragment")) printf("%ld\n%*s", base + atol(argv[3]), (int)kilobytes << 10, "");
}
"""
# Every rank checks that it has exactly its own fragments, read-only, and rank 0 adds up.
SOLUTION = """import os, socket, sys
rank, size = (int(os.environ[f"GRIDCHALLENGE_{name}"]) for name in ("RANK", "SIZE"))
host, port = os.environ["GRIDCHALLENGE_PEERS"].split(",")[0].split(":")
os.chdir(sys.argv[1])
owners = open("owners").read().split()
own = [str(number) for number, owner in enumerate(owners) if int(owner) == rank]
assert sorted(os.listdir()) == sorted([*own, "owners"])
print(os.environ["GRIDCHALLENGE_SITES"], *owners, os.access(".", os.W_OK), file=sys.stderr)
total = sum(int(open(name).readline()) for name in own)
if rank:
    socket.create_connection((host, int(port))).sendall(b"%d" % total)
elif size > 1:
    server = socket.create_server((host, int(port)))
    print(total + sum(int(server.accept()[0].makefile().read()) for _ in range(1, size)))
else:
    print(total)
"""


def files(ranked="5", generator=GENERATOR):
    texts = {
        "problem.toml": MANIFEST.replace("RANKED", ranked),
        "statement.md": "Add them up.",
        "generate.c": generator,
        "reference.py": f"{SOLUTION}# The reference.\n",
        "kit/sample/0": "20\n",
        "kit/sample/1": "21\n",
        "kit/sample/2": "1\n",
        "kit/sample.answer": "42\n",
        "samples/peers.py": SOLUTION,
    }
    return {name: text.encode() for name, text in texts.items()} | {"check.py": skeleton("any")["check.py"]}


def write(folder, given=None):
    """Return the package that is now in `folder`."""
    for name, content in (given or files()).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return read_folder(folder)
