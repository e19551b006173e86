"""The reader of task-graph lines."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.contest.views import task_graphs
from portal.taskgraph import lines
from tests.support.task_graphs import encode

CLEAN = '{"task": 1, "name": "é"}\n{"task": "b", "after": [1], "state": "done", "time": 2}\n'.encode()
EVENTS = [{"task": "1", "name": "é"}, {"task": "b", "after": ["1"], "state": "done", "time": 2}]


def read_all(data, offset=0):
    pieces = [lines.read_piece(data[offset:], offset, True)]
    while pieces[-1].more:
        pieces.append(lines.read_piece(data[pieces[-1].offset :], pieces[-1].offset, True))
    assert pieces[-1].finished
    return [event for piece in pieces for event in piece.events]


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b"\n", b" \n\n\t"),
        CLEAN.rstrip(),
        CLEAN.replace("é".encode(), r" \u001b[32mé\u001b[0m\u0000".encode()),
        CLEAN.replace(b"[1]", b'"1"').replace(b"done", b"DONE").replace(b": 2", b': "2", "machine": null'),
        b'{"task": 9, "sta' + CLEAN,
        b"x" * (3 * lines.MAX_LINE_BYTES) + b"\n" + CLEAN,
    ],
    ids=range(9),
)
def test_untidy_files_give_the_same_events(data):
    assert read_all(data) == EVENTS


def test_a_half_written_line_waits_for_its_end():
    for cut in range(len(CLEAN)):
        first = lines.read_piece(CLEAN[:cut], 0, False)
        assert (first.skipped, first.more, first.finished) == (0, False, False)
        assert first.events + read_all(CLEAN, first.offset) == EVENTS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"[" * 5000, "not JSON"),
        (b"[1]", "not a JSON object"),
        (b'{"id": 1}', 'no "task"'),
        (b'{"task": 1, "after": [[2]]}', "whole number"),
        (b'{"task": 1, "state": "asleep"}', "not one of waiting"),
        (b'{"task": 1, "time": NaN}', '"time" is not a number'),
    ],
    ids=range(6),
)
def test_a_bad_line_is_skipped_with_its_cause(line, cause):
    piece = lines.read_piece(line + b"\n" + CLEAN, 0, True)
    assert (piece.events, piece.skipped) == (EVENTS, 1)
    assert cause in piece.why_skipped


def test_another_version_or_encoding_is_refused():
    assert "version 2" in lines.read_piece(b'{"version": 2}\n' + CLEAN, 0, True).error
    assert "UTF-16" in lines.read_piece(CLEAN.decode().encode("utf-16"), 0, True).error


def test_a_long_file_comes_in_pieces():
    data = encode(*({"task": number} for number in range(40_000)))
    assert lines.read_piece(data, 0, True).offset < len(data) / 2
    assert [int(event["task"]) for event in read_all(data)] == list(range(40_000))


@settings(derandomize=True, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from(["task", "after", "state", "name", "time", "version", "run", "end"]),
        st.recursive(st.none() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3),
    )
)
def test_any_record_gives_json_that_a_browser_reads(record):
    piece = lines.read_piece(encode(record), 0, True)
    assert len(piece.events) + piece.skipped + bool(piece.error) == 1
    json.dumps(vars(piece), allow_nan=False)


def test_the_feed_reads_from_the_offset_asked_for(rf):
    def ask(offset):
        return task_graphs.respond(rf.get("/", {"offset": offset}), lambda at: CLEAN[at:], True)

    reply = json.loads(ask(CLEAN.index(b"\n") + 1).content)
    assert (reply["events"], reply["offset"], reply["finished"]) == (EVENTS[1:], len(CLEAN), True)
    assert {ask(bad).status_code for bad in ("-1", "x", "9" * 50)} == {400}
