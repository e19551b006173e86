"""Whatever a site sends back, a check ends in a state that can be stored and shown."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from testbed import ssh
from testbed.connection import site_ssh
from testbed.formats.job_specs import DamagedResult, JudgeSpec
from testbed.health import checks, inspection, monitor, software
from testbed.onsite.frontend import MARKER
from tests.support.sites import rig
from tests.support.sites.health import FACTS

KEYS = """status stdout stderr error load cpus time host free_bytes free_inodes total_bytes costly sandbox
knocks places gatekeeper shown stored paused ok message fault kind entries stage done""".split()  # noqa: SIM905
ODD_TEXT = st.sampled_from(["a\0b", "\ud800", "[]", "[1]", '{"ok": 1}', "n|p*|up|idle|9|x", "done", "fault"])
ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | ODD_TEXT
    | st.just(0)
    | st.just(10**400),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*KEYS, "cluster 0", "cluster 1"]), inner, max_size=12)
    ),
    max_leaves=25,
)
ANSWER = st.dictionaries(st.sampled_from([*KEYS, "cluster 0", "cluster 1"]), ANYTHING, max_size=8)
QUICK = settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.mark.parametrize("scheduler", ["fork", "slurm"])
def test_any_reply_gives_a_state(db, monkeypatch, client, organiser, scheduler):
    site = rig.record(scheduler=scheduler, gatekeeper="gate.invalid:2119")
    client.force_login(organiser)

    @QUICK
    @given(ANSWER, ANSWER)
    def try_reply(facts, found):
        reply = f"\n{MARKER}{json.dumps([FACTS | facts, {}, found])}\n".encode()
        monkeypatch.setattr(site_ssh, "run", lambda *_, **__: ssh.Output(0, reply, b""))
        health = rig.fresh(site).health
        monitor.record(health, inspection.Inspection(health).run())
        assert health.state == "down"  # None of them shows a working sandbox.
        assert "\\u0000" not in json.dumps([health.checks, health.nodes], allow_nan=False)

    try_reply()
    assert client.get(site.get_absolute_url()).status_code == 200


@QUICK
@given(ANSWER)
def test_nonsense_is_no_result(files):
    spec = JudgeSpec(problem={}, problem_hash="", entries=[{"label": "entry"}], seeds=["1"], gate_seed="")
    with pytest.raises(DamagedResult):
        spec.read_result(files | {"status": "done"})


@pytest.mark.parametrize(
    ("facts", "state"),
    [
        ({}, "ok"),
        ({"free_bytes": 60 << 20, "total_bytes": 64 << 20, "free_inodes": None}, "ok"),
        ({"free_bytes": 500 << 20}, "warning"),
        ({"free_inodes": 12}, "down"),
        ({"write_error": "Disk quota exceeded"}, "down"),
    ],
)
def test_disk(facts, state):
    assert checks.disk(FACTS | facts).state == state


def test_load_and_clock():
    assert [checks.load(FACTS | {"load": 9}, is_lab=is_lab).state for is_lab in (False, True)] == [
        "warning",
        "ok",
    ]
    assert checks.clock({"time": 1015}, 1000, 1020).state == "ok"
    assert "100 s behind" in checks.clock({"time": 900}, 1000, 1020).seen


def test_a_software_list_as_people_type_it():
    typed = "\ufeff# Ours\r\n  mpich ≥ 4.0 \r\n\r\nＯpen\u00a0MPI：mpirun --version\r\n"
    assert software.read_list(typed) == software.read_list("MPICH>=4.0\nOpen MPI: mpirun --version")


@pytest.mark.parametrize("line", ["gcc, make", "gcc 11", "--help", "A: 'open", "gcc >= new"])
def test_a_bad_software_line_is_named(line):
    with pytest.raises(ValueError, match="Line 2"):
        software.read_list(f"ssh\n{line}")


@pytest.mark.parametrize(("least", "is_enough"), [("9", True), ("12.2.0.0", True), ("12.10", False)])
def test_versions_compare_as_numbers(least, is_enough):
    [wanted] = software.read_list(f"gcc >= {least}")
    found = software.examine(wanted, {"status": 0, "stdout": "gcc (crosstool-NG 1.25.0) 12.2.0\n"})
    assert (found.version, not found.problem) == ("12.2.0", is_enough)
