import json
import subprocess
import sys

import pytest

from tests.support.portal import environment


@pytest.mark.slow
@pytest.mark.postgresql
def test_a_short_fault_run_loses_nothing():
    argv = [sys.executable, "-m", "tests.benchmarks.faults", "--faults", "7"]
    done = subprocess.run(argv, env=environment(), stdout=subprocess.PIPE, text=True)
    assert done.returncode == 0, done.stdout
    figures = json.loads(done.stdout.splitlines()[-1])
    assert (figures["faults"], figures["lost"], figures["duplicated"]) == (7, 0, 0)
    assert figures["acknowledged"] > 0
    assert figures["orphaned"] == 0
    assert set(figures["kinds"].values()) == {1}
