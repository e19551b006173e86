from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from testbed.onsite.runner.sandbox import disturbance
from testbed.onsite.runner.sandbox.disturbance import Usage, known_delay, slow_reference, ticks_by_account
from testbed.onsite.runner.sandbox.executor import Outcome
from tests import zoo
from tests.support.sites.runner import job_files, specimens, verdicts

NO_GATES = {"inputs": {"gate": []}}
SLOW = "int main(int argc, char **argv) { usleep(400000); return answer(argv[1], 0); }"
WORKS_HALF_A_SECOND = """#include <time.h>
int main(int argc, char **argv) { while (clock() < CLOCKS_PER_SEC / 2); return answer(argv[1], 0); }"""


def test_counts_only_what_was_used_in_between():
    before = {1: Usage(0, 0, 0, 500), 7: Usage(1000, 1, 5, 300)}
    after = {1: Usage(0, 0, 0, 501), 7: Usage(1000, 1, 5, 320), 9: Usage(1000, 7, 8, 4)}
    assert ticks_by_account(before, after) == {0: 1, 1000: 24}


def test_an_old_process_that_ends_is_not_charged_again_to_its_ancestor():
    before = {1: Usage(0, 0, 0, 10), 7: Usage(1000, 1, 5, 300), 8: Usage(1000, 7, 6, 900)}
    assert ticks_by_account(before, {1: Usage(0, 0, 0, 1212)}) == {0: 2}


def test_a_reused_process_id_is_a_new_process():
    assert ticks_by_account({7: Usage(1000, 1, 5, 300)}, {7: Usage(1001, 1, 9, 30)}) == {1001: 30}


@pytest.mark.parametrize(
    ("seconds", "usual", "slow"), [(0.2, 0.15, True), (0.18, 0.15, False), (0.01, 0.002, False)]
)
def test_a_reference_is_slow_by_both_ratio_and_margin(seconds, usual, slow):
    assert bool(slow_reference(seconds, usual)) == slow


@pytest.mark.parametrize(
    ("seconds", "cpu", "wait", "cpus", "others", "delay"),
    [
        (2, 0.5, 1.5, 2, 3.5, 1.5),
        (1, 1, 1, 2, 1, 0.5),
        (1, 2, 14, 2, 0.01, 0),
        (2, 3, 14, 2, 0.01, 0),
        (2, 0.01, 0, 2, 4, 0),
        (1, 0.97, 0.03, 2, 1, 0),
    ],
    ids=["starved", "half its CPUs", "too many threads", "then a serial part", "asleep", "barely delayed"],
)
def test_only_waiting_that_others_caused_is_a_delay(seconds, cpu, wait, cpus, others, delay):
    assert known_delay(Outcome(seconds=seconds, cpu_seconds=cpu, wait_seconds=wait), cpus, others) == delay


@pytest.mark.parametrize(("uid", "is_load"), [(999, True), (1000, False), (65534, True), (65536, False)])
def test_a_system_accounts_work_is_only_load(monkeypatch, uid, is_load):
    samples = iter([{}, {1: Usage(uid, 0, 0, 10**9)}])
    monkeypatch.setattr(disturbance, "_processes", lambda: next(samples))
    monkeypatch.setattr(disturbance.pwd, "getpwuid", lambda _: SimpleNamespace(pw_name="busy"))
    monkeypatch.setattr(disturbance.os, "getuid", lambda: 5)
    first = disturbance.Watch().causes()[0]
    assert (first["text"].split()[:2], first["is_load"]) == (["account", "busy"], is_load)


@contextmanager
def busy_neighbour(node, user="alice"):
    """Several processes, so that the account gets a good share of even a loaded machine."""
    node.shell("id alice || useradd -m alice", user="root")
    loop = "setsid timeout 120 sh -c 'while :; do :; done' >/dev/null 2>&1"
    spin = f"for n in $(seq $((2 * $(nproc)))); do {loop} & echo $!; done"
    spinners = node.shell(spin, user=user).split()
    try:
        yield spinners
    finally:
        node.shell('kill "$@"', *spinners, user=user)


@pytest.mark.slow
@pytest.mark.parametrize("tolerates_load", [False, True])
def test_a_round_that_another_account_disturbs_never_counts(node, tolerates_load):
    node.judge({})
    with busy_neighbour(node):
        fault = node.fault(
            {"slow": {"slow.c": zoo.source(SLOW)}}, edit=NO_GATES, tolerates_load=tolerates_load
        )
    assert fault["kind"] == "disturbed"
    assert "account alice used" in fault["message"]


@pytest.mark.slow
def test_the_round_counts_once_the_node_is_quiet(node):
    node.shell("mkdir -m 777 /srv/gate", user="root")
    waits = """int main(int argc, char **argv) {
        syscall(SYS_prctl, 15, "waiter");
        while (access("/srv/gate/open", F_OK)) usleep(20000);
        return answer(argv[1], 0);
    }"""
    job = job_files(
        {"slow": {"slow.c": zoo.source(waits)}},
        remeasure=3,
        edit={**NO_GATES, "limits": {"seconds": 300}},
        extra_paths=["/srv/gate"],
    )
    folder = node.stage(job)
    node.start(folder)
    node.wait("pgrep -x waiter")
    with busy_neighbour(node) as spinners:
        # They are stopped and not ended, as only a process that still exists shows whose work it was.
        groups = " ".join(f"-{pid}" for pid in spinners)
        node.shell(f"sleep 3; kill -s STOP -- {groups}; touch /srv/gate/open", user="alice")
        result = node.result(folder)
        node.shell(f"kill -s CONT -- {groups}", user="alice")
    (counted,) = result["entries"]["slow"]["rounds"]
    assert "account alice used" in counted["disturbed"]
    assert counted["remeasured"] >= 1
    assert result["entries"]["slow"]["verdict"] == "accepted"


@pytest.mark.slow
def test_a_disturbance_excuses_no_wrong_answer(node):
    wrong = {"wrong": {"wrong.c": zoo.source(SLOW.replace("argv[1], 0", "argv[1], 1"))}}
    with busy_neighbour(node):
        assert verdicts(node.judge(wrong)) == {"wrong": "wrong_answer"}


@pytest.mark.slow
def test_a_disturbed_time_limit_is_no_verdict(node):
    with busy_neighbour(node):
        fault = node.fault(specimens("sleeps"), edit={"limits": {"seconds": 2}})
    assert (fault["kind"], fault["entry"]) == ("disturbed", "sleeps")


@pytest.mark.slow
def test_load_that_no_account_explains_shows_in_the_wait_for_a_cpu(node):
    """The judge's own processes are never named, just as those outside a container can't be."""
    entries = {"a": {"a.c": zoo.source(WORKS_HALF_A_SECOND)}}
    # Among the spinners it takes at least a second. The clock's own work also counts against the limit.
    job = {"edit": {"limits": {"seconds": 0.9}, "inputs": {"gate": ["empty"]}}}
    with busy_neighbour(node, node.site.judge_user):
        fault = node.fault(entries, tolerates_load=False, **job)
        tolerated = node.judge(entries, **job)
    assert fault["kind"] == "disturbed"
    assert "other work kept the run from its CPUs" in fault["message"]
    assert (verdicts(tolerated), tolerated["tolerates_load"]) == ({"a": "accepted"}, True)
    assert [one["clean"] for one in tolerated["entries"]["a"]["rounds"]] == [False]


@pytest.mark.slow
def test_a_node_that_hides_other_accounts_still_notices_them(node):
    node.shell("mount -o remount,hidepid=2 /proc", user="root")
    try:
        with busy_neighbour(node):
            result = node.judge({"slow": {"slow.c": zoo.source(SLOW)}}, edit=NO_GATES)
    finally:
        node.shell("mount -o remount,hidepid=0 /proc", user="root")
    assert "processes that this node hides used" in result["entries"]["slow"]["rounds"][0]["disturbed"]


@pytest.mark.slow
def test_an_entry_does_not_disturb_itself(node):
    result = node.judge({"a": {"a.c": zoo.source(WORKS_HALF_A_SECOND)}}, edit=NO_GATES)
    assert node.site.judge_user not in result["entries"]["a"]["rounds"][0]["disturbed"]


@pytest.mark.slow
def test_a_round_with_a_slow_reference_is_measured_again(node):
    """The reference is slow the first time that it runs. Remembering that takes a site with no sandbox."""
    marker = node.shell("mktemp").strip()
    reference = (
        f'int main(int argc, char **argv) {{ sleep(unlink("{marker}") ? 0 : 3); return answer(argv[1], 0); }}'
    )
    result = node.judge(
        specimens("honest"),
        problem={"reference.c": zoo.source(reference)},
        edit={**NO_GATES, "limits": {"seconds": 60}},
        rounds=3,
        remeasure=3,
        sandbox=False,
    )
    first, reference = result["entries"]["honest"]["rounds"][0], result["reference"]["rounds"][0]
    assert "the reference took" in first["disturbed"]
    # The machine's load may have used up the spare measurements, which this site tolerates.
    assert max(reference["discarded_seconds"], default=0) > 3 or (first["clean"], reference["clean"]) == (
        False,
        False,
    )
