from contextlib import contextmanager

import pytest

from testbed.runner.disturbance import Usage, slow_reference, ticks_by_account
from tests import zoo
from tests.testbed.runner.harness import specimens

NO_GATES = {"inputs": {"gate": []}}
SLOW = "int main(int argc, char **argv) { usleep(400000); return answer(argv[1], 0); }"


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


@contextmanager
def busy_neighbour(node):
    """Several processes, so that the account gets a good share of even a loaded machine."""
    node.shell("id alice || useradd -m alice", user="root")
    spin = (
        "for n in 1 2 3 4; do setsid timeout 120 sh -c 'while :; do :; done' >/dev/null 2>&1 & echo $!; done"
    )
    spinners = node.shell(spin, user="alice").split()
    try:
        yield
    finally:
        node.shell('kill "$@"', *spinners, user="alice")


@pytest.mark.slow
def test_a_disturbed_round_is_measured_again_a_bounded_number_of_times(node):
    entries = {"slow": {"slow.c": zoo.source(SLOW)}}
    wrong = {"wrong": {"wrong.c": zoo.source(SLOW.replace("argv[1], 0", "argv[1], 1"))}}
    node.judge({})
    with busy_neighbour(node):
        result = node.judge(entries | wrong, rounds=2, remeasure=2, edit=NO_GATES)["entries"]
    first, second = result["slow"]["rounds"]
    assert (first["remeasured"], len(first["discarded_seconds"]), second["remeasured"]) == (2, 2, 0)
    assert first["disturbed"].count("account alice used") == 3
    assert "account alice used" in second["disturbed"]
    assert (first["clean"], second["clean"], result["slow"]["verdict"]) == (False, False, "accepted")
    (refused,) = result["wrong"]["rounds"]
    assert (refused["verdict"], refused["remeasured"]) == ("wrong_answer", 0)


@pytest.mark.slow
def test_a_disturbed_time_limit_is_tried_once_more(node):
    with busy_neighbour(node):
        result = node.judge(specimens("sleeps"), remeasure=5, edit=NO_GATES | {"limits": {"seconds": 2}})
    (only,) = result["entries"]["sleeps"]["rounds"]
    assert (only["verdict"], only["remeasured"]) == ("time_limit", 1)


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
    source = (
        "int main(int argc, char **argv) { while (clock() < CLOCKS_PER_SEC / 3); return answer(argv[1], 0); }"
    )
    result = node.judge(
        {"a": {"a.c": zoo.source(f"#include <time.h>\n{source}")}}, remeasure=2, edit=NO_GATES
    )
    (only,) = result["entries"]["a"]["rounds"]
    assert (only["remeasured"], only["disturbed"], only["clean"]) == (0, "", True)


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
        remeasure=1,
        sandbox=False,
    )
    rounds = result["entries"]["honest"]["rounds"]
    assert [one["remeasured"] for one in rounds] == [1, 0, 0]
    assert rounds[0]["disturbed"].startswith("the reference took")
    assert result["reference"]["rounds"][0]["discarded_seconds"][0] > 3
