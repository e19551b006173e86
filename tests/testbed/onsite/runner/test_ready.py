"""What a job need not do again: inputs and answers that are ready, and checks of equal outputs."""

import json
import os
import time
from collections import Counter

import pytest

from tests.support.sites.peers import read
from tests.support.sites.runner import job_files, verdicts
from tests.support.sites.shaped_problem import MANIFEST

pytestmark = pytest.mark.slow
ECHO = {"a.py": b"import sys; print(open(sys.argv[1]).read(), end='')"}
PROGRAMS = {
    "generate": "print(sys.argv[1], input())",
    "reference": "assert not os.path.exists(log + '.broken'); print(open(sys.argv[1]).read(), end='')",
    "check": "print('read'); sys.exit(0 if open(sys.argv[2]).read() == open(sys.argv[3]).read() else 42)",
}


@pytest.fixture
def judge(start, tmp_path):
    """Returns a job's result, and how often each of the problem's programs ran, which they note."""
    log = tmp_path / "log"
    problem = {"problem.toml": MANIFEST.encode(), "kit/sample": b"1\n", "kit/sample.answer": b"1\n"}
    for name, text in PROGRAMS.items():
        noting = f"import os, sys\nlog = {str(log)!r}\nprint({name!r}, file=open(log, 'a'), flush=True)\n"
        problem[f"{name}.py"] = (noting + text).encode()

    def judge(entries, **more):
        log.write_text("")
        settings = {"sandbox": False, "is_trial": True, "gives_feedback": True, "rounds": 1} | more
        edit = {"inputs": {"gate": ["odd"]}}
        files = job_files(entries, problem=problem, edit=edit, **settings)
        fields = json.loads(files.pop("job.json"))
        return read(start(None, fields=fields, files=files) / "result.json"), Counter(log.read_text().split())

    return judge


def test_a_prepared_set_serves_one_job_and_equal_outputs_are_checked_once(judge):
    prepared, _ = judge({}, prepares=True)
    result, ran = judge({"a": ECHO, "b": ECHO, "wrong": {"a.py": b"print(2)"}})
    assert verdicts(result) == {"a": "accepted", "b": "accepted", "wrong": "wrong_answer"}
    assert (ran, result["entries"]["b"]["feedback"]["checker"]) == ({"check": 1, "reference": 1}, "read\n")
    assert result["reference"]["rounds"] != prepared["reference"]["rounds"]
    assert result["seconds"] > 0

    again, ran = judge({"a": ECHO, "b": ECHO})
    assert ran == {"generate": 2, "reference": 3, "check": 3}
    assert len({one["entries"]["a"]["rounds"][0]["input_sha256"] for one in (result, again)}) == 1


def test_a_damaged_input_is_made_again_and_a_new_set_replaces_the_old(judge, tmp_path):
    judge({}, prepares=True, seeds=["old"])
    judge({}, prepares=True, seeds=["new"])
    (kept,) = tmp_path.glob("cache/ready/*")
    kept.write_bytes(kept.read_bytes().replace(b"ranked new", b"ranked bad", 1))
    result, ran = judge({"a": ECHO}, seeds=["new"])
    assert (verdicts(result), ran) == ({"a": "accepted"}, {"generate": 1, "reference": 1})


def test_a_reference_that_no_longer_solves_a_ready_input_shows_a_disturbance(judge, tmp_path):
    judge({}, prepares=True)
    (tmp_path / "log.broken").touch()
    assert judge({"a": ECHO})[0]["fault"]["kind"] == "disturbed"


def test_a_site_keeps_few_sets_and_any_job_removes_the_stale(judge, tmp_path):
    (folder := tmp_path / "cache/ready").mkdir(parents=True)
    for hours in range(1, 12):
        (folder / str(hours)).touch()
        os.utime(folder / str(hours), (time.time() - 3600 * hours,) * 2)
    judge({}, prepares=True)
    assert sorted(path.name for path in folder.glob("?")) == list("1234567")
    os.utime(folder / "7", (0, 0))
    judge({}, kind="probe", sandbox=True)
    assert sorted(path.name for path in folder.glob("?")) == list("123456")


@pytest.mark.parametrize(("patience", "judged", "postponed"), [(1e-9, ["b"], ["a"]), (1e9, ["a", "b"], [])])
def test_an_entry_that_would_keep_the_others_too_long_is_postponed(judge, patience, judged, postponed):
    result, _ = judge({"a": ECHO, "b": ECHO}, rounds=2, patience=patience)
    assert (list(result["entries"]), list(result.get("postponed", {}))) == (judged, postponed)
    assert len(result["entries"]["b"]["rounds"]) == 2
