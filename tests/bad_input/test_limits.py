"""Each limit is refused by name, by a process that has little memory and CPU time to do it in."""

import gzip
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.support.portal import COMMAND, environment

pytestmark = pytest.mark.slow
CAPPED = ("prlimit", f"--as={400 * 1024**2}", "--cpu=15")
HUGE = 20 * 1024**3
READ_ENTRY = """
import sys
from portal.contest.archives import ArchiveError, read_entry
try:
    read_entry(sys.argv[1], open(sys.argv[1], "rb"))
except ArchiveError as error:
    sys.exit(str(error))
"""


def refusal(*argv):
    done = subprocess.run([*CAPPED, *map(str, argv)], env=environment(), capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def huge(tmp_path):
    with (tmp_path / "huge.c").open("wb") as file:
        file.write(b"a,b\n" * 1000)
        file.truncate(HUGE)
    return tmp_path / "huge.c"


@pytest.mark.parametrize(
    ("kind", "limit"),
    {"key": "64 KiB", "dn": "64 KiB", "roster": "5 MB", "sites": "1 MB", "job": "1 MB"}.items(),
)
def test_a_huge_file(kind, limit, huge):
    assert limit in refusal(*COMMAND, "check", kind, huge)


def test_a_huge_entry(huge):
    assert "50 MB" in refusal(sys.executable, "-c", READ_ENTRY, huge)


def test_an_entry_that_unpacks_to_too_much(tmp_path):
    member = tarfile.TarInfo("zeros")
    member.size = 2 * 1024**3
    (tmp_path / "bomb.tar.gz").write_bytes(gzip.compress(member.tobuf()) + gzip.compress(bytes(2**24)) * 128)
    assert "500 MB" in refusal(sys.executable, "-c", READ_ENTRY, tmp_path / "bomb.tar.gz")


def test_an_entry_with_too_many_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        for number in range(30_000):
            archive.writestr(f"{number}.c", "")
    assert "10,000" in refusal(sys.executable, "-c", READ_ENTRY, tmp_path / "many.zip")
