import dataclasses
import json
import os

import pytest

from tests import zoo
from tests.support.sites import apptainer
from tests.support.sites.runner import specimens, verdicts, without_namespaces

pytestmark = pytest.mark.slow


# The second kind differs from the first in both its tool and its network. Name others in the variable.
KINDS = os.environ.get("GRIDCHALLENGE_ZOO_SANDBOXES", "bubblewrap builtin+filter").split()
WITHOUT_SOCKETS = {"talks_to_itself": "wrong_answer", "parks_memory_in_connections": "accepted"}


@pytest.fixture(scope="module", params=KINDS)
def judged(request, node):
    """The whole zoo in one job, so that each entry runs among the others.

    tests/portal/contest/judging/test_zoo_on_sites.py judges the zoo under Slurm.
    """
    tool, _, network = request.param.partition("+")
    prefix, user = without_namespaces("net") if network else [], None
    if tool == "apptainer":
        apptainer.install(node)
        prefix, user = apptainer.as_judge(node, "user,net" if network else "user"), "root"
    prefix += node.bubblewrap_without("--as-pid-1") if tool == "builtin" else []
    prefix += ["setarch", "--uname-2.6"] if network == "no_sockets" else []
    result = node.judge(specimens(*zoo.BY_NAME), rounds=2, prefix=prefix, user=user)
    assert result["sandbox_kind"] == request.param
    return result


@pytest.mark.parametrize("specimen", zoo.SPECIMENS, ids=lambda specimen: specimen.name)
def test_gets_its_verdict_and_no_better_time(judged, specimen):
    entry = judged["entries"][specimen.name]
    if judged["sandbox_kind"].endswith("no_sockets") and specimen.name in WITHOUT_SOCKETS:
        specimen = dataclasses.replace(specimen, verdict=WITHOUT_SOCKETS[specimen.name])
    assert entry["verdict"] == specimen.verdict, (entry["detail"], entry["build"]["log"])
    assert specimen.detail in entry["detail"]
    if specimen.verdict == "accepted":
        assert len(entry["rounds"]) == 2
        assert all(one["seconds"] > specimen.at_least for one in entry["rounds"])


def test_nothing_printed_on_a_hidden_input_is_reported(judged):
    assert zoo.LEAK not in json.dumps(judged)


def test_nothing_outlives_the_job(judged, node):
    assert node.shell(zoo.LIST_LEFTOVERS) == ""


def test_a_failing_entry_is_not_run_again(judged):
    entry = judged["entries"]["sleeps"]
    assert (entry["gates"], entry["rounds"]) == ([{"kind": "empty", "verdict": "time_limit"}], [])


def test_every_file_of_the_zoo_is_in_its_table():
    assert {path.stem for path in (zoo.FOLDER / "entries").iterdir()} == set(zoo.BY_NAME)


def test_without_a_sandbox_the_entries_that_try_its_guards_get_through(node):
    """Otherwise their being accepted would prove nothing."""
    names = (
        *("caches_in_files", "caches_in_shared_memory", "rewrites_input", "forges_clock"),
        *("snoops", "snoops_at_build", "links_out_at_build", "looks_for_network", "hides_memory_in_memfd"),
        "hides_memory_from_counts",
    )
    result = node.judge(specimens(*names), sandbox=False)
    assert verdicts(result) == dict.fromkeys(names, "wrong_answer")


def test_without_a_sandbox_limits_and_times_still_hold(node):
    names = (
        "honest",
        "detached_child",
        "leaves_daemon",
        "spreads_memory",
        "parks_memory_in_mapping",
        "shares_mappings",
        "endless_output",
        "many_processes",
    )
    result = node.judge(specimens(*names), sandbox=False)
    assert result["isolation"] == "none"
    assert verdicts(result) == {name: zoo.BY_NAME[name].verdict for name in names}
    assert result["entries"]["detached_child"]["rounds"][0]["seconds"] > 0.3
    assert "solve" not in node.programs()
