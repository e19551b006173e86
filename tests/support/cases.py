"""A small problem, adding up numbers, whose cases and score a test chooses."""

import io

from portal.contest.formats.problems import packages

MANIFEST = """
format = 1
name = "sums"
title = "Sums"

[programs]
generator = "generate.c"
checker = "check.c"
reference = "reference.c"

[limits]
seconds = 5
memory_mb = 256

[inputs]
ranked = "3"
sample = "2"
"""
# A kind is a count of numbers.
GENERATOR = r"""#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    unsigned state = 1;
    for (int c; (c = getchar()) != EOF;) state = c > ' ' ? state * 31 + c : state;
    for (int count = atoi(argv[1]); count--;) printf("%u\n", (state = state * 1103515245 + 12345) >> 8);
}
"""
CHECKER = r"""#include <stdio.h>
int main(int argc, char **argv) {
    long answer, output;
    if (fscanf(fopen(argv[2], "r"), "%ld", &answer) != 1) return 42;
    if (fscanf(fopen(argv[3], "r"), "%ld", &output) == 1 && output == answer) return 0;
    printf("The sum is %ld.\n", answer);
    return 42;
}
"""
SOLUTION = r"""#include <stdio.h>
int main(int argc, char **argv) {
    FILE *file = fopen(argv[1], "r");
    long sum = 0, number;
    while (fscanf(file, "%ld", &number) == 1) sum += number;
    printf("%ld\n", sum);
}
"""
SIZES = """
[score]
unit = "GFLOP/s"

[[case]]
name = "small"
input = "10"
work = 1

[[case]]
name = "large"
input = "100"
work = 16
"""


def package(settings=SIZES, files=None):
    """`settings` is added to problem.toml."""
    texts = {
        "problem.toml": MANIFEST + settings,
        "statement.md": "Add up the numbers.",
        "generate.c": GENERATOR,
        "check.c": CHECKER,
        "reference.c": SOLUTION,
        "kit/sample.txt": "20\n22\n",
        "kit/sample.answer": "42\n",
    } | (files or {})
    content = packages.zip_files({name: text.encode() for name, text in texts.items()})
    return packages.read_package(io.BytesIO(content))


def listed(*cases):
    """The text of a [[case]] for each dictionary."""
    return "".join(
        "[[case]]\n" + "".join(f"{key} = {value!r}\n" for key, value in case.items()) for case in cases
    )
