import json

import pytest

from portal.cli.main import main
from testbed.schedulers.registry import ADAPTERS
from tests.support import paths

INPUTS = paths.INPUTS / "jobs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_the_answer_and_exit_status(name, capsys):
    status = main(["check", "job", str(INPUTS / name), "--json"])
    answer, expected = json.loads(capsys.readouterr().out), EXPECTED[name]
    assert (status == 0) == (expected["result"] == "accept")
    assert all(answer[field] == expected.get(field) for field in ("result", "type", "count"))
    assert answer["message"]


@pytest.mark.parametrize(
    ("scheduler", "asks"),
    [("slurm", "--nodes=3"), ("pbs", "=3"), ("sge", " 3"), ("condor", "machine_count")],
)
def test_the_script_asks_for_the_nodes(scheduler, asks, capsys):
    assert scheduler in ADAPTERS
    assert main(["check", "job", str(INPUTS / "parallel.sub"), "--scheduler", scheduler]) == 0
    shown = capsys.readouterr().out
    assert "3 MPI processes on 3 nodes" in shown
    assert asks in shown.partition("Submitted with")[2]
