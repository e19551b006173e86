"""A tiny problem, in C alone so that a run costs little: add up the input's numbers."""

GENERATOR = r"""#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    unsigned seed = 0;
    for (int c; (c = getchar()) != EOF;) seed = seed * 31 + c;
    for (int at = 0; at < atoi(argv[1]); at++) printf("%u\n", (seed + at) % 100000);
}
"""
CHECKER = r"""#include <stdio.h>
int main(int argc, char **argv) {
    long answer, output;
    if (fscanf(fopen(argv[2], "r"), "%ld", &answer) != 1) return 1;
    if (fscanf(fopen(argv[3], "r"), "%ld", &output) == 1 && output == answer) return 0;
    printf("The sum is %ld.\n", answer);
    return 42;
}
"""
PROGRAM = r"""#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
int main(int argc, char **argv) {
    FILE *in = %s, *out = %s;
    long sum = 0, count = 0, number;
    cpu_set_t cpus;
    while (count < 1000 && fscanf(in, "%%ld", &number) == 1) sum += number, count++;
    sched_getaffinity(0, sizeof cpus, &cpus);
    %s
    return fprintf(out, "%%ld\n", sum) < 0;
}
"""


def program(before_printing="", *, reads='fopen(argv[1], "r")', writes="stdout"):
    return (PROGRAM % (reads, writes, before_printing)).encode()


def package(files=None, **settings):
    """Arguments for `job_files`. A kind of input is how many numbers it has."""
    own = {"generate.c": GENERATOR.encode(), "check.c": CHECKER.encode(), "reference.c": program()}
    inputs = {"ranked": "5", "gate": [], "sample": "2", "file_name": "numbers.txt"}
    edit = {
        "programs": {"generator": "generate.c", "checker": "check.c", "reference": "reference.c"},
        "build": {"c": ["-O1"]},
        **settings,
        "inputs": inputs | settings.get("inputs", {}),
        "limits": {"seconds": 60} | settings.get("limits", {}),
    }
    sample = {"kit/sample.txt": b"1\n2\n", "kit/sample.answer": b"3\n"}
    return {"problem": own | sample | (files or {}), "edit": edit}
