"""An erasure renames a team's uploads, and the same program is built afterwards."""

import gzip
import io

import pytest

from portal.contest.formats.entries import reader
from portal.contest.models import Submission, storage
from portal.workflows import erased_entries
from tests.support.contest import Contest

MAIN = b"{ public static void main(String[] a) {} }\n"
TWO = b"class Bench " + MAIN + b"class Fast " + MAIN


@pytest.mark.parametrize(
    ("old", "content", "new"),
    [
        ("Fast.java", TWO, "Fast.java"),
        ("Fast-ada (2).java.txt", TWO, "Fast.java.txt"),
        ("fast.java.gz", gzip.compress(TWO, mtime=0), "fast.java.gz"),
        ("Fast.java", TWO + b"class Main " + MAIN, "Fast.java"),
        ("Ada.java", TWO + b"class Main " + MAIN, "upload{}.java"),
        ("Fast.java", b"public class Fast " + MAIN, "upload{}.java"),
    ],
    ids=range(6),
)
def test_a_java_file_keeps_its_main_class(event, organiser, old, content, new):
    contest = Contest(event, organiser)
    entry = contest.enter(contest.person("Ada"), 0.1)
    Submission.objects.update(file_name=old, sha256=storage.store(content))
    erased_entries.forget_file_names([Submission.objects.all()])
    entry.refresh_from_db()
    assert entry.file_name == new.format(entry.pk)
    for taken_as in ("", "Java"):
        before, after = (
            reader.read_entry(name, io.BytesIO(content), taken_as) for name in (old, entry.file_name)
        )
        assert before.files == after.files
