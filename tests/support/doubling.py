"""A tiny problem in C, whose answer is twice its input, with settings that a test adds."""

import hashlib

from portal.contest.formats.problems.packages import read_folder

MANIFEST = """format = 1
name = "doubling"
title = "Doubling"
programs = {generator = "generate.c", checker = "check.c", reference = "reference.c"}
"""
GENERATOR = """#include <stdio.h>
int main(int argc, char **argv) {
    unsigned long long number = argv[1][0];
    for (int next; (next = getchar()) != EOF;) number = (number * 31 + next) % 1000000000000;
    return printf("%llu\\n", 1000 + number) < 0;
}
"""
CHECKER = """#include <stdio.h>
int main(int argc, char **argv) {
    long answer, output;
    if (fscanf(fopen(argv[2], "r"), "%ld", &answer) != 1) return 42;
    if (fscanf(fopen(argv[3], "r"), "%ld", &output) == 1 && output == answer) return 0;
    printf("The checker wanted %ld.\\n", answer);
    return 42;
}
"""
PROGRAM = """#include <stdio.h>
int main(int argc, char **argv) {
    long number;
    return fscanf(fopen(argv[1], "r"), "%ld", &number) != 1 || printf("%ld\\n", 2 * number) < 0;
}
"""
# It takes its input on stdin, writes to a file, and reports the time that the package's environment names.
HARNESS = """#include <stdio.h>
#include <stdlib.h>
long twice(long);
int main(int argc, char **argv) {
    long number;
    if (argc != 2 || scanf("%ld", &number) != 1) return 1;
    fprintf(fopen(argv[1], "w"), "%ld\\n", twice(number));
    fprintf(fopen(getenv("GRIDCHALLENGE_CLOCK"), "w"), "%s\\n", getenv("REPORTED"));
    return 0;
}
"""
HIDDEN_SHA256 = hashlib.sha256(b"500\n").hexdigest()
WITH_HARNESS = f"""
harness = {{hand_in = ["twice.c"], build = ["sh", "-c", "$CC -o solve main.c twice.c"]}}
shape = {{cpus = 1}}
score = {{unit = "Mop/s", clock = "harness"}}
inputs = {{stdin = true, output_file = "out.txt"}}
environment = {{REPORTED = "0.000002"}}
kit = {{include = ["generate.c", "check.c"], answers_from = "kit/start.c"}}
case = [
    {{name = "made", input = "ranked", work = 0.000002}},
    {{name = "fixed", data = "secret", work = 0.000008}},
]
data = [{{name = "secret", sha256 = "{HIDDEN_SHA256}", size_mb = 1, answer = "secret.answer"}}]
"""
HARNESS_FILES = {
    "harness/main.c": HARNESS,
    "reference.c": "long twice(long n) { return 2 * n; }\n",
    "kit/start.c": "long twice(long n) { return n + n; }\n",
    "secret.answer": "1000\n",
}


def write(folder, settings="", files=None, reference="reference.c"):
    """Return the package that is now in `folder`."""
    usual = {
        "problem.toml": MANIFEST.replace("reference.c", reference) + settings,
        "statement.md": "Double it.",
        "generate.c": GENERATOR,
        "check.c": CHECKER,
        "reference.c": PROGRAM,
        "kit/sample.txt": "21\n",
        "kit/sample.answer": "42\n",
    }
    for name, text in (usual | (files or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return read_folder(folder)
