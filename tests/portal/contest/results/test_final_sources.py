"""The entries that count, unpacked for JPlag and MOSS."""

import csv
import io
import re
import zipfile

from portal.contest.models import storage
from portal.contest.results import final_sources
from tests.support import cases
from tests.support.contest import Contest
from tests.support.course import STEPS
from tests.support.people import browser

MAIN = b"int main(void) { return 0; }\n"
HARNESS = """
[harness]
folder = "harness"
hand_in = ["kernel.c"]
build = ["cc", "-o", "solve", "main.c", "kernel.c"]
"""


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def unpacked(contest, **query):
    reply = browser(contest.organiser).get(contest.url("results-sources"), query)
    archive = zipfile.ZipFile(io.BytesIO(b"".join(reply.streaming_content)))
    files = {name: archive.read(name) for name in archive.namelist()}
    return files, list(csv.DictReader(io.StringIO(files.pop("index.csv").decode("utf-8-sig"))))


def test_each_problem_has_the_entry_that_earns_the_points(course):
    ada, bob = course.person("Ada"), course.person("Bob")
    one, plain = course.problem("one", STEPS, due=-40, late=-30), course.problem("plain", due=-40, late=-30)
    course.enter(ada, one, 3)
    faster = course.enter(ada, one, 1, day=-39.5)
    on_time = course.enter(ada, plain, 3)
    course.enter(ada, plain, 1, day=-39.5)
    only_late = course.enter(bob, plain, 1, day=-39.5)
    storage.path((erased := course.enter(bob, one, 1)).sha256).unlink()

    files, index = unpacked(course)

    assert set(files) == {
        f"one/ada-{faster.pk}/solve.c",
        f"plain/ada-{on_time.pk}/solve.c",
        f"plain/bob-{only_late.pk}/solve.c",
    }
    assert {row["entry"]: row["left_out"] for row in index if row["left_out"]} == {
        str(erased.pk): "The upload is erased or damaged."
    }
    assert len(unpacked(course, problem="one")[0]) == 1
    assert browser(course.organiser).get(course.url("results-sources"), {"problem": "no"}).status_code == 404


def test_a_project_becomes_one_folder_of_text_with_safe_names(event, organiser, monkeypatch):
    monkeypatch.setattr(final_sources, "MAX_BYTES", 1000)
    contest = Contest(event, organiser)
    awkward = ["src/a b.c", "src/A_b.c", "-rf.c", "aux.c", "x/" * 60 + "deep.c", "$(reboot);.c"]
    project = {"Makefile": "solve: src/main.c\n\tcc -o solve src/main.c\n", "src/main.c": MAIN}
    project |= dict.fromkeys(awkward, "int x;\n") | {"table.dat": b"\0\1", "huge.txt": "x" * 1000}
    entry = contest.enter(contest.person("../Ada Ü"), 1.0, content=zipped(project), name="all.zip")

    files, (row,) = unpacked(contest)

    folder = f"{contest.problem.name}/ada-ü-{entry.pk}"
    assert files[f"{folder}/src__main.c"] == MAIN
    names = {name.removeprefix(f"{folder}/").casefold() for name in files}
    assert len(names) == 8
    assert all(re.fullmatch(r"\w[\w.-]{0,70}", name) for name in names)
    assert "aux.c" not in names
    assert all(name in row["left_out"] for name in ("table.dat", "huge.txt"))


def test_the_harness_is_left_out_even_if_it_was_sent_back(event, organiser):
    contest = Contest(event, organiser, cases.package(HARNESS, {"harness/main.c": MAIN.decode()}))
    sent = zipped(
        {"hw/kernel.c": "int kernel(void) { return 1; }\n", "hw/main.c": MAIN, "hw/Makefile": "all:\n"}
    )
    entry = contest.enter(contest.person("Ada"), 1.0, content=sent, name="hw.zip")

    assert list(unpacked(contest)[0]) == [f"{contest.problem.name}/ada-{entry.pk}/kernel.c"]
