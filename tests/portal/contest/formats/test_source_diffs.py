import io
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.contest.formats import source_diffs
from tests.support.entries.packing import tar_of, zip_of


def tree(content, name="solve.c"):
    return source_diffs.read_tree(name, io.BytesIO(content))


def compare(earlier, later):
    return source_diffs.compare(tree(earlier), tree(later))


def shown(file):
    return [f"{line.sign}{line.text}" for hunk in file.hunks for line in hunk]


def test_lone_files_are_compared_whatever_their_names():
    [file] = source_diffs.compare(tree(b"a\nb\nc\n", "v1.c"), tree(b"a\nx\ny\nc\n", "v2.c"))
    assert (file.path, file.change, shown(file)) == ("v2.c", "changed", [" a", "-b", "+x", "+y", " c"])
    numbers = [(line.earlier, line.later) for line in file.hunks[0]]
    assert numbers == [(1, 1), (2, None), (None, 2), (None, 3), (3, 4)]


def test_packing_and_line_ends_are_no_difference():
    earlier = zip_of({"v1/Makefile": b"all:\r\n", "v1/src/a.c": "é\r\n".encode("utf-16")})
    assert compare(earlier, tar_of({"./Makefile": b"all:\n", "./src/a.c": "é".encode()}, "gz")) == []


def test_files_are_added_removed_and_changed_with_code_first():
    earlier = zip_of({"a.bin": b"\0a", "old.c": b"old\n", "same.c": b"same", "z.c": b"\xe9\n"})
    later = zip_of({"a.bin": b"\0b", "new.c": b"new\n", "same.c": b"same", "z.c": b"\xe8\n"})
    assert [(file.path, file.change, shown(file), bool(file.note)) for file in compare(earlier, later)] == [
        ("new.c", "added", ["+new"], False),
        ("old.c", "removed", ["-old"], False),
        ("z.c", "changed", ["-\\xe9", "+\\xe8"], False),
        ("a.bin", "changed", [], True),
    ]


@pytest.mark.parametrize("steps", [0, 30, source_diffs.MAX_STEPS])
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(*[st.lists(st.sampled_from("abc"), min_size=1, max_size=30)] * 2)
def test_a_diff_turns_the_earlier_file_into_the_later_on_any_budget(steps, old, new):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source_diffs, "MAX_STEPS", steps)
        files = compare("\n".join(old).encode(), "\n".join(new).encode())
    lines = [line for file in files for hunk in file.hunks for line in hunk]
    removed = {line.earlier for line in lines if line.sign == "-"}
    patched = [text for number, text in enumerate(old, 1) if number not in removed]
    for line in lines:
        if line.sign == "+":
            patched.insert(line.later - 1, line.text)
    assert patched == new


def test_a_file_that_would_take_difflib_very_long_is_cut_short():
    earlier = b"".join(b"%d\n" % (number % 101) for number in range(40_000))
    later = b"".join(b"%d\n" % (number * 2 % 101) for number in range(40_000))
    [file] = compare(earlier, later)
    assert len(shown(file)) == source_diffs.MAX_SHOWN_LINES
    assert "at most 2,000 lines" in file.note


def test_a_long_line_is_cut():
    assert shown(compare(b"a", b"b" * 100_000)[0]) == ["-a", "+" + "b" * 500 + "…"]


def test_a_large_upload_is_read_only_in_part_and_never_into_memory():
    large = zip_of({"a.c": b"a", "b.txt": b"\n" * 8_000_000, "c.bin": bytes(25 * 2**20), "d.c": b"d"})
    tracemalloc.start()
    try:
        found = tree(large)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4 * 2**20
    assert not found.is_whole
    # What wasn't reached is not called removed.
    files = source_diffs.compare(tree(zip_of({"a.c": b"old", "d.c": b"d"})), found)
    assert [(file.path, file.change, shown(file)) for file in files] == [
        ("a.c", "changed", ["-old", "+a"]),
        ("b.txt", "added", []),
    ]
