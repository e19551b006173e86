"""Misbehaving entries, from upload to verdict on real sites."""

import io

import pytest

from portal.contest.formats.problems import packages
from portal.contest.judging import measuring, submissions
from portal.contest.models import Judging, Submission
from portal.contest.organising import problems
from portal.demo import lab_sites
from testbed.lab import Lab, SiteSpec
from tests import zoo
from tests.support import factories
from tests.support.sites.lab import sh

pytestmark = pytest.mark.slow
# One of each verdict, and those that are after a better time.
CHOSEN = (
    *("detached_child", "prints_fake_time", "snoops_at_build", "leaks_input", "endless_output"),
    *("spreads_memory", "sleeps", "segfaults", "does_not_compile"),
)


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path / "lab")
    yield lab
    lab.destroy()


def send(lab, scheduler, specimens):
    event = factories.event()
    (lab_site,) = lab.up([SiteSpec("alpha", scheduler=scheduler)])
    site = lab_sites.enrol(lab, lab_site, event, judge_only=True)
    files = zoo.problem_files()
    files["problem.toml"] = files["problem.toml"].replace(b'name = "objects"', b'name = "zoo"')
    problem = problems.add(event, packages.read_package(io.BytesIO(packages.zip_files(files))), None)
    type(problem).objects.filter(pk=problem.pk).update(site=site)
    problem.refresh_from_db()
    entries = {}
    for specimen in specimens:
        name, content = specimen.upload()
        keeper = factories.participant(event)  # One team would run out of entries.
        entries[specimen] = submissions.receive(keeper, problem, name, io.BytesIO(content)).submission
    return site, problem, entries


def check(specimen, verdict, times, report):
    assert verdict == specimen.verdict, (specimen.name, report["detail"])
    assert specimen.detail in report["detail"]
    assert all(time > specimen.at_least for time in times)
    assert zoo.LEAK not in str(report)


def test_on_a_fork_site(worker, lab):
    _, _, entries = send(lab, "fork", [zoo.BY_NAME[name] for name in CHOSEN])
    worker.run_until(lambda: not Submission.objects.filter(verdict="", judging__held=False).exists(), 900)
    for specimen, entry in entries.items():
        entry.refresh_from_db()
        assert not entry.judging.held, entry.judging.fault
        check(specimen, entry.verdict, entry.times, entry.report)


def test_the_whole_zoo_in_one_slurm_job(worker, lab):
    site, problem, entries = send(lab, "slurm", zoo.SPECIMENS)
    Judging.objects.update(due_at=None)
    owner = Judging.objects.filter(pk=Judging.objects.earliest("pk").pk)
    measuring.start(owner, site, problem.package, list(entries.values()), rounds=1)
    worker.run_until(lambda: owner.get().run is None or owner.get().run.is_finished, 900)
    job = site.jobs.filter(is_test=False).get()
    assert job.result and job.result["status"] == "done", (job.message, job.result)  # noqa: PT018
    assert job.native_id.isdecimal()
    for specimen, entry in entries.items():
        report = job.result["entries"][str(entry.pk)]
        times = [one["seconds"] for one in report["rounds"] if one["verdict"] == "accepted"]
        check(specimen, report["verdict"], times, report)
    assert zoo.LEAK not in str(job.result)
    assert sh(lab, "alpha", zoo.LIST_LEFTOVERS, user=site.judge_user, node=job.result["node"]) == ""
