"""The software that a test job finds in the sandbox, and what the portal does with it."""

from datetime import timedelta

import pytest
from django.template.loader import render_to_string
from django.utils import timezone

from accounts.errors import Refused
from testbed import tasks
from testbed.health import inventory
from testbed.models import Monitoring
from tests.support.contest import Contest
from tests.support.sites import rig

PRINTED = """C: gcc (Debian 12.2.0-14) 12.2.0
CUDA: sh: 1: nvcc: not found
Rust: rustc 1.63.0
Python: Python 3.11.2
Clang: <b>Debian</b> clang version 14.0.6
MPI: MPICH Version:    \t4.0.2
FFTW:
Boost:
NumPy: numpy-1.24.2.egg-info
Unasked: 1.0
"""


def report(site, printed=PRINTED, days_ago=0):
    result = {"status": "done", "node": "n1", "cpu": "x", "cpus": 1, "isolation": "sandbox"}
    result["probe"] = {"software": {inventory.KEY: {"status": 0, "stdout": printed}} if printed else {}}
    ended = timezone.now() - timedelta(days=days_ago)
    return rig.recorded_job(
        site, wall_seconds=1, state="done", is_test=True, result=result, finished_at=ended
    )


def card(site):
    return render_to_string("contest/site_software.html", {"site": site}).strip()


def test_the_latest_findings_are_shown_as_text_and_outlast_pruning(db):
    site = rig.record()
    assert card(site) == card(None) == ""
    _, latest, _ = (report(site, printed, days_ago=9) for printed in ("C: gcc 4.8", PRINTED, ""))
    tasks.prune_history(Monitoring.get().pk)
    assert site.jobs.get() == latest
    found = inventory.of(site)
    assert found.tools == {
        "C": "gcc 12.2.0",
        "Rust": "rustc 1.63.0",
        "Python": "3.11.2",
        "Clang": "<b>Debian</b> clang 14.0.6",
        "MPI": "MPICH 4.0.2",
    }
    assert (found.libraries, found.python_packages) == ({"FFTW": "-lfftw3", "Boost": ""}, {"NumPy": "1.24.2"})
    assert "FFTW <code>-lfftw3</code><br>Boost" in card(site)
    assert "<b>" not in card(site)


def test_an_entry_is_refused_only_if_its_compiler_is_known_to_be_missing(event, organiser):
    contest = Contest(event, organiser)
    ada = contest.person("Ada")
    assert contest.send(ada, name="a.cu").language == "CUDA"
    report(contest.problem.site)
    assert contest.send(ada, name="a.rs").language == "Rust"
    with pytest.raises(Refused, match="alpha has no CUDA compiler"):
        contest.send(ada, name="a.cu")
