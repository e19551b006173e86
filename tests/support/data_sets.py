"""A small problem whose cases are data sets: add up a file's numbers."""

import hashlib
import io

from portal.contest import tasks
from portal.contest.formats.problems import packages
from portal.contest.models import DataFile, storage
from portal.contest.organising import data_sets

PUBLIC, HIDDEN = b"1\n2\n3\n", b"".join(b"%d\n" % number for number in range(1000))
MANIFEST = """format = 1
name = "sums"
title = "Sums"
[programs]
checker = "check.py"
reference = "reference.c"
"""
CHECKER = b"""import sys
sys.exit(0 if open(sys.argv[2], "rb").read().split() == open(sys.argv[3], "rb").read().split() else 42)
"""
SOURCE = b"""#include <stdio.h>
int main(int argc, char **argv) {
    FILE *file = fopen(argv[1], "r");
    long number, sum = 0;
    while (fscanf(file, "%ld", &number) == 1) sum += number;
    printf("%ld\\n", sum);
}
"""


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def declared(name, content, *settings, case=True):
    lines = ["[[data]]", f'name = "{name}"', f'sha256 = "{sha256(content)}"', "size_mb = 1", *settings]
    return "\n".join(["", *lines, *(["[[case]]", f'name = "{name}"', f'data = "{name}"'] * case), ""])


def package(*declarations):
    """By default, with the public data set `small` and the hidden one `large`."""
    declarations = declarations or [declared("small", PUBLIC, "public = true"), declared("large", HIDDEN)]
    files = {"problem.toml": (MANIFEST + "".join(declarations)).encode(), "statement.md": b"Add them up."}
    files |= {"kit/sample.txt": b"20\n22\n", "kit/sample.answer": b"42\n"}
    return _read(files | {"check.py": CHECKER, "reference.c": SOURCE})


def upload(problem, content, organiser):
    data_sets.receive_whole(problem, io.BytesIO(content), organiser)
    tasks.verify_data(DataFile.objects.get(sha256=sha256(content)).pk)


def give(problem, organiser):
    """Add two data sets that no case uses to a problem without entries, and upload the public one."""
    added = declared("small", PUBLIC, "public = true", case=False) + declared(
        "private-data", HIDDEN, case=False
    )
    files = problem.package.files
    changed = _read(files | {"problem.toml": files["problem.toml"] + added.encode()})
    problem.package_file = storage.store(changed.to_zip())
    problem.save()
    checksums = [sha256(PUBLIC), sha256(HIDDEN)]
    problem.versions.update(
        package_file=problem.package_file, digest=changed.digest, data_checksums=checksums
    )
    upload(problem, PUBLIC, organiser)


def _read(files):
    return packages.read_package(io.BytesIO(packages.zip_files(files)))
