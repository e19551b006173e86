"""Entries that build on their owner's computer, however they were packed there."""

import gzip
import subprocess
import zipfile

import pytest

from portal.contest.formats.entries.reader import ArchiveError
from tests.support.entries.packing import contents, entry_of, tar_of, unpack, zip_of

TREE = {
    "Makefile": b"solve: main.c\n\tcp main.c solve\n",
    "main.c": b'#include "lib/grid.h"\n',
    "lib/grid.h": b"",
}
FOLDER = zipfile.ZipInfo("lib")
FOLDER.external_attr = 0x10
PACKINGS = {
    "zip in a zip": zip_of({"entry.zip": zip_of(TREE)}),
    "tar in a zip": zip_of({"out/entry.tar.gz": tar_of(TREE, "gz")}),
    "gzip twice": gzip.compress(tar_of(TREE, "gz")),
    "folder without a slash": zip_of({FOLDER: b"", **TREE}),
    "same file twice": tar_of(TREE | {"./main.c": TREE["main.c"]}),
    "copied into WSL": zip_of(TREE | {"main.c:Zone.Identifier": b"[ZoneTransfer]"}),
    "other letter case": zip_of({"Makefile": TREE["Makefile"], "Main.c": TREE["main.c"], "lib/Grid.h": b""}),
    "end of file mark": zip_of(TREE | {"main.c": TREE["main.c"] + b"\x1a"}),
}


@pytest.mark.parametrize("data", PACKINGS.values(), ids=PACKINGS)
def test_packings_give_the_same_files(data):
    assert contents(entry_of(data)) == TREE


def test_a_file_named_twice_to_tar(tmp_path):
    folder = unpack(entry_of(zip_of(TREE)), tmp_path)
    data = subprocess.check_output(["tar", "cz", "Makefile", "lib", "main.c", "Makefile"], cwd=folder)
    assert contents(entry_of(data)) == TREE


@pytest.mark.parametrize("makefile", [b"solve: Main.c # was main.c\n", b"solve: Main.o # from main.c\n"])
def test_a_name_that_is_used_as_it_is_stays(makefile):
    assert entry_of(zip_of({"Makefile": makefile, "Main.c": b""})).files == ("Main.c", "Makefile")


def test_one_source_file_in_gzip():
    assert contents(entry_of(gzip.compress(b"int main;\n"), "main.c.gz")) == {"main.c": b"int main;\n"}


def test_one_source_file_in_gzip_has_the_limit_of_an_upload():
    with pytest.raises(ArchiveError, match="limit of 50 MB"):
        entry_of(gzip.compress(b" " * 2**20) * 51, "main.c.gz")


def test_archives_are_opened_only_two_deep():
    with pytest.raises(ArchiveError, match="limit is one archive, alone inside another"):
        entry_of(zip_of({"a.zip": PACKINGS["zip in a zip"]}))


def test_one_accent_does_not_swallow_the_next_letter():
    source = 'print("Jörg")\n'
    assert contents(entry_of(source.encode("cp1252"), "a.py")) == {"solve.py": source.encode()}
