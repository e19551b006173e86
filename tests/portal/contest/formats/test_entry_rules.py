"""What a problem's `hand_in`, `languages` and `inputs.stdin` do to an upload."""

import pytest

from portal.contest.formats.entries.reader import ArchiveError
from testbed.onsite.runner.building import recipes
from tests.support.entries.packing import contents, entry_of, tar_of, unpack, zip_of
from tests.support.entries.projects import MAKEFILE, link, under

KERNEL, STUB = b"int kernel(void) { return 42; }\n", b"int kernel(void) { return 0; }\n"
MAIN = b"int main(void) {}\n"
ONE, TWO = ["kernel.c"], ["src/kernel.c", "report.pdf"]


def read(upload, **rules):
    name, data = upload if isinstance(upload, tuple) else ("entry.tar", tar_of(upload))
    return entry_of(data, name, **rules)


def refusal(upload, **rules):
    with pytest.raises(ArchiveError) as caught:
        read(upload, **rules)
    return str(caught.value)


@pytest.mark.parametrize(
    "upload",
    [
        ("kernel.c", KERNEL),
        ("fast (2).c", KERNEL.replace(b"\n", b"\r\n")),
        ("kernel.c.txt", KERNEL.decode().encode("utf-16")),
        {"hw/v2/kernel.c": KERNEL},
        {"hw/Kernel.C": KERNEL, "hw/main.c": MAIN},
        {"hw/kernel.c.txt": KERNEL, "hw/main.c": MAIN},
        {"KERNEL.c": STUB, "kernel.c": KERNEL, "my_kernel.c": STUB},
        {"kit/harness/kernel.c": STUB, "kit/kernel.c": KERNEL},
        {"old/kernel.c": STUB, "src/kernel.c": KERNEL},
        {"a/kernel.c": KERNEL, "b/kernel.c": KERNEL},
        {"fast.c": KERNEL, "README": b""},
    ],
    ids=range(11),
)
def test_the_file_to_hand_in_is_found(upload):
    entry = read(upload, hand_in=ONE)
    assert (entry.language, contents(entry)) == ("C", {"kernel.c": KERNEL})


def test_nothing_else_is_taken_and_the_log_says_so(tmp_path):
    entry = read({"notes.txt": b"", "Makefile": MAKEFILE, "main.c": MAIN, "kernel.c": KERNEL}, hand_in=ONE)
    assert entry.files == ("kernel.c",)
    assert "only kernel.c. Not used: 'Makefile', 'main.c', 'notes.txt'." in recipes.note(
        unpack(entry, tmp_path)
    )


def test_several_files_come_from_one_folder_and_data_keeps_its_bytes():
    files = {"src/kernel.c": KERNEL, "report.pdf": b"%PDF\r\n\xff"}
    assert contents(read(under("hw", files) | {"report.pdf": b""}, hand_in=TWO)) == files


@pytest.mark.parametrize(
    ("upload", "names", "reason"),
    [
        ({"Makefile": MAKEFILE, "main.c": MAIN}, ONE, "The archive has no kernel.c."),
        ({"src/kernel.c": KERNEL}, TWO, "The archive has no report.pdf."),
        (
            ("report.pdf", b"%PDF"),
            TWO,
            "no src/kernel.c. This problem takes src/kernel.c, report.pdf, together",
        ),
        (("kernel.cpp", KERNEL), ONE, "'kernel.cpp' is not the same kind of file as kernel.c."),
        ({"a/kernel.c": KERNEL, "b/kernel.c": STUB}, ONE, "'a/' and 'b/' both have kernel.c"),
        (link("kernel.c", "../harness/main.c"), ONE, "'kernel.c' is a link"),
        (("kernel.c", b"\x7fELF\0"), ONE, "not plain text"),
        (("kernel.c", b"\n"), ONE, "is empty"),
    ],
    ids=range(8),
)
def test_a_bad_hand_in_is_refused_by_name(upload, names, reason):
    assert reason in refusal(upload, hand_in=names)


def test_an_entry_from_before_the_harness_fails_only_its_own_build(tmp_path):
    folder = unpack(entry_of(b"print(1)", "a.py", taken_as="Python", hand_in=ONE), tmp_path)
    with pytest.raises(recipes.Unbuildable, match=r"no kernel\.c"):
        recipes.lay_over(folder, tmp_path, ONE, tmp_path / "built")


@pytest.mark.parametrize(
    ("upload", "reason"),
    [
        (("a.py", b"print(1)"), "The entry is in Python."),
        ({"Makefile": MAKEFILE, "main.c": MAIN, "fast.cc": KERNEL}, "'fast.cc' is in C++."),
        (
            {"Makefile": b"solve: tools/a.cpp", "main.c": MAIN, "tools/a.cpp": KERNEL},
            "'tools/a.cpp' is in C++.",
        ),
        ({"Makefile": MAKEFILE, "main.c": MAIN, "fast.s": b"ret"}, "'fast.s' is in assembly language."),
        (
            {"Makefile": b"all:", "solve": b"#!/bin/sh", "a.c": MAIN, "b.py": b"sys.argv"},
            "'b.py' is in Python.",
        ),
        ({"Makefile": b"all:", "solve": b"#!/bin/sh"}, "no source file."),
        (
            {"Makefile": MAKEFILE, "main.c": MAIN, "libfast.a": b"!<arch>\n"},
            "'libfast.a' is compiled already",
        ),
    ],
    ids=range(7),
)
def test_another_language_is_refused_with_the_cause(upload, reason):
    message = refusal(upload, languages=["fortran", "c"])
    assert reason in message
    assert message.endswith("This problem takes only C or Fortran.")


def test_tools_and_leftovers_are_not_another_language():
    files = {"Makefile": MAKEFILE + b"plot: times.py\n", "main.c": MAIN, "times.py": b"sys.argv"}
    entry = entry_of(zip_of(files | {"main.o": b"\x7fELF\0", "tests/a.cpp": MAIN}), languages=["c"])
    assert entry.language.endswith("(Makefile)")


def test_a_stored_entry_keeps_its_language():
    assert entry_of(b"print(1)", "a.py", taken_as="Python", languages=["c"]).files == ("solve.py",)


def test_with_input_on_stdin_the_program_is_the_script_that_reads_it():
    files = {"count.py": b"print(input())\n", "convert.py": b"import sys; sys.argv\n"}
    assert contents(read(files, reads_stdin=True)) == {"solve.py": files["count.py"]}
