"""A problem's `shape.cpus`, when a site is chosen and in practice runs."""

import io

import pytest

from accounts.errors import Refused
from portal.contest.formats.problems import packages
from portal.contest.models.practice import PracticeRules, PracticeRun
from portal.contest.organising import problems
from portal.contest.practice import output as practice_output
from portal.contest.practice import runs
from portal.contest.practice.requests import Request
from testbed.lab import SiteSpec
from testbed.models import Site
from tests.support import factories
from tests.support.free_routine import new_team
from tests.support.sites import rig

COUNTS = b"import os\nprint(len(os.sched_getaffinity(0)), os.environ['OMP_NUM_THREADS'])"


def upload(event, organiser, cpus):
    files = packages.skeleton("distinct")
    files["problem.toml"] = files["problem.toml"].replace(b"cpus = 0", b"cpus = %d" % cpus)
    package = packages.read_package(io.BytesIO(packages.zip_files(files)))
    version = problems.upload(event, package, organiser)
    event.problems.update(is_open=True)
    return version


def start(team, **wishes):
    problem = team.event.problems.get(name="distinct")
    return runs.start(team.person, team.event, "solve.py", io.BytesIO(COUNTS), Request(**wishes), problem)


def test_a_site_with_too_few_cpus_is_refused_at_once(event, organiser):
    for name, cpus in (("alpha", 2), ("beta", 8)):
        rig.assume_healthy(rig.record(name, cpus_per_node=cpus)).events.add(event)
    Site.objects.update(host_key=factories.ssh_key())
    version, team = upload(event, organiser, 4), new_team(event, "Alice Example")
    cause = "alpha can't run .* with 4 CPUs: none of its nodes can give 4 CPUs. Sites that can: beta"
    with pytest.raises(Refused, match=cause):
        problems.validate(version, Site.objects.get(name="alpha"), organiser)
    for sites in (["alpha"], ["beta", "alpha"]):
        with pytest.raises(Refused, match=cause):
            start(team, sites=sites)
    assert start(team).site.name == version.validations.get().site.name == "beta"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with rig.running_lab(tmp_path_factory.mktemp("cpus"), SiteSpec("alpha"), SiteSpec("beta")) as lab:
        yield lab


@pytest.mark.slow
def test_a_run_gets_the_cpus_that_an_entry_would(lab, worker, event, organiser):
    upload(event, organiser, 1)
    for name in ("alpha", "beta"):
        rig.assume_healthy(rig.enrol(lab, name, event))
    PracticeRules.objects.create(event=event, allows_network=True)
    team = new_team(event, "Alice Example")

    def output(**wishes):
        rows = PracticeRun.objects.filter(pk=start(team, **wishes).pk).exclude(finished_at=None)
        return practice_output.output(worker.run_until(rows.first))

    assert output() == b"1 1\n"
    assert output(type="multiple", count=2) == b"2 1\n" * 2
    assert {b"[alpha] 1 1", b"[beta] 1 1"} <= set(output(sites=["alpha", "beta"]).splitlines())
