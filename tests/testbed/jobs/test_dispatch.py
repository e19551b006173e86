"""Dispatch on a real fork site."""

import contextlib
import os
import tarfile
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from testbed import ssh, tasks
from testbed.jobs import deferrals, runs
from testbed.lab import SiteSpec
from testbed.models import Health, Job, JobQueue, Monitoring, Provisioning, Run, Site
from testbed.schedulers.fork import Fork
from tests.support.sites import rig
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("worker")]
State = Job.State
IN_A_JOB = "[ ! -e job.sh ] ||"  # The preamble also runs before every poll.
STALL = f"{IN_A_JOB} sleep 250"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with rig.running_lab(tmp_path_factory.mktemp("fork"), SiteSpec("alpha", work_tmpfs_mb=64)) as lab:
        yield lab


@pytest.fixture
def site(lab):
    """Makes the site, with the given settings and policy."""

    def make(policy=None, **fields):
        site = rig.enrol(lab, "alpha", **fields)
        Provisioning.objects.update(policy=policy or {})
        return rig.assume_healthy(site)

    yield make
    for job in Job.objects.filter(state__in=Job.UNFINISHED):
        runs.cancel(job.run)
        rig.finished(job)


def leftovers(lab):
    return [
        line
        for line in rig.root(lab, "alpha", "ps -eo args").splitlines()
        if line.startswith(("sleep 2", "bash job"))
    ]


def waiting_reason(job):
    rig.advance(job.site)
    job = Job.objects.get(pk=job.pk)
    assert job.state == State.QUEUED
    return deferrals.why_waiting(job)


def test_a_job_runs_is_charged_and_leaves_nothing(lab, site):
    job = rig.finished(rig.probe_job(site(), wall_seconds=299))
    assert (job.state, job.result["status"], job.left_on_site) == (State.DONE, "done", False)
    assert 0 < job.node_seconds == JobQueue.objects.get().node_seconds < 299
    assert not job.run.bundle_path.exists()
    assert rig.root(lab, "alpha", "ls /work/judge/runs") == ""
    until(lambda: not leftovers(lab), 30)


def test_a_job_ends_at_its_wall_time(lab, site):
    job = rig.finished(rig.probe_job(site(preamble=STALL), wall_seconds=2))
    assert job.state == State.LOST
    assert "wall time of 2 s" in job.message
    until(lambda: not leftovers(lab), 30)


def test_a_cancelled_job_leaves_no_process(lab, site):
    job = rig.advance_until(rig.probe_job(site(preamble=STALL)), lambda job: job.state == State.RUNNING)
    runs.cancel(job.run)
    assert rig.finished(job).state == State.CANCELLED
    until(lambda: not leftovers(lab), 30)


def test_a_job_is_cancelled_at_once_on_a_disabled_site_and_stopped_if_the_site_returns(lab, site):
    job = rig.advance_until(rig.probe_job(site(preamble=STALL)), lambda job: job.state == State.RUNNING)
    Site.objects.update(enabled=False)
    runs.cancel(job.run)
    rig.advance(job.site)
    assert Job.objects.get().state == State.CANCELLED
    assert leftovers(lab)
    Site.objects.update(enabled=True)
    rig.advance_until(job, lambda job: not job.left_on_site)
    until(lambda: not leftovers(lab), 30)


def test_a_job_too_large_for_the_disk_gives_way_but_a_full_disk_loses_none(lab, site):
    def pack(bundle):
        member = tarfile.TarInfo("entries/a/large")
        member.size = 65 << 20
        with open("/dev/zero", "rb") as zeros:
            bundle.addfile(member, zeros)

    large = rig.probe_job(site(), pack=pack)
    small = rig.probe_job(large.site)
    rig.root(lab, "alpha", "head -c 60M /dev/zero >/work/filler")
    rig.advance(large.site)
    rig.root(lab, "alpha", "rm /work/filler")
    assert list(Job.objects.values_list("state", flat=True)) == [State.QUEUED] * 2
    assert rig.root(lab, "alpha", f"ls /work/judge/runs/{large.key.hex}") == "lock\n"
    assert rig.finished(large).state == State.LOST
    assert "No space left" in large.message
    assert rig.finished(small).result["status"] == "done"


def test_a_job_that_ran_during_a_crash_is_not_run_again(lab, site, monkeypatch):
    job = rig.probe_job(site(preamble=f"{IN_A_JOB} echo ran >> /work/judge/count"))
    with monkeypatch.context() as patch, contextlib.suppress(ZeroDivisionError):
        patch.setattr(Fork, "parse_submit", lambda *_: 1 / 0)
        rig.advance(job.site)
    until(lambda: not leftovers(lab))
    rig.root(lab, "alpha", f"rm /work/judge/runs/{job.key.hex}/submitted.json")
    assert rig.finished(job).result["status"] == "done"
    assert rig.root(lab, "alpha", "cat /work/judge/count") == "ran\n"


def test_a_running_job_outlasts_a_lost_connection(lab, site):
    job = rig.advance_until(rig.probe_job(site()), lambda job: job.native_id)
    with rig.stopped(lab, "alpha", "sshd"):
        ssh.close_idle(0)
        rig.advance(job.site)
        assert "refused the connection" in JobQueue.objects.get().error
        assert not Job.objects.get().is_finished
    assert rig.finished(job).result["status"] == "done"
    assert JobQueue.objects.get().error == ""


@pytest.mark.parametrize("work_dir", ["/work/judge", "~/it's here"])
def test_polling_a_running_job_starts_no_python_or_preamble(lab, site, work_dir):
    report = """echo '{"stage": "rounds", "done": 2, "total": 5}' > progress.json"""
    preamble = f"{IN_A_JOB} {{ {report}; sleep 250; }}\necho ran >> /work/judge/preambles"
    job = rig.probe_job(site(preamble=preamble, work_dir=work_dir))
    rig.advance_until(job, lambda job: job.progress)
    rig.root(lab, "alpha", "rm /work/judge/preambles")
    Job.objects.update(progress={})
    rig.advance_until(job, lambda job: job.progress)
    assert (job.state, job.progress["done"]) == (State.RUNNING, 2)
    assert "preambles" not in rig.root(lab, "alpha", "ls /work/judge")


def test_a_job_whose_folder_cannot_be_read_is_not_polled_for_ever(site):
    job = rig.finished(rig.probe_job(site(preamble=f"{IN_A_JOB} {{ mkdir result.json; exit; }}")))
    assert job.state == State.LOST
    assert "folder can't be read" in job.message


def test_a_site_that_keeps_failing_is_tried_less_often(site):
    job = rig.probe_job(site(python="/missing"))

    def wait():
        rig.advance(job.site)
        return JobQueue.objects.exclude(error="").get().due_at - timezone.now()

    assert wait() <= timedelta(seconds=15)
    Job.objects.update(queued_at=timezone.now() - timedelta(hours=1))
    assert timedelta(seconds=30) < wait() <= timedelta(seconds=60)
    site(python="python3")


def test_a_malformed_result_is_the_sites_fault(site):
    forge = f"""{IN_A_JOB} {{ echo '{{"status": "done", "node": NaN}}' > result.json; exit; }}"""
    job = rig.finished(rig.probe_job(site(preamble=forge)))
    assert (job.state, job.result) == (State.LOST, None)
    assert "can't read" in job.message


def test_the_sites_cap_on_jobs_wins_over_its_slots(site):
    alpha = site({"max_jobs": 1}, slots=5, preamble=STALL)
    first, second = rig.probe_job(alpha), rig.probe_job(alpha)
    assert waiting_reason(second) == "alpha allows the portal 1 job at a time."
    runs.cancel(first.run)
    rig.advance_until(second, lambda job: job.native_id)


def test_no_job_starts_that_could_pass_the_node_hours(site):
    job = rig.probe_job(site({"max_node_hours": 1}), wall_seconds=601)
    JobQueue.objects.update(node_seconds=3000)
    assert "1 node-hours" in waiting_reason(job)
    assert rig.finished(rig.probe_job(job.site, wall_seconds=600)).state == State.DONE
    JobQueue.objects.update(node_seconds=2999)
    assert rig.finished(job).state == State.DONE


def test_a_pause_maintenance_or_failure_holds_jobs_and_says_so(site):
    job = rig.probe_job(site({"paused": True}))
    assert "paused" in waiting_reason(job)
    now = timezone.now()
    window = site().maintenance_windows.create(starts_at=now, ends_at=now + timedelta(hours=1))
    assert "maintenance" in waiting_reason(job)
    window.delete()
    Health.objects.update(seen="down")
    assert "recover" in waiting_reason(job)
    site(scheduler="cobalt")
    assert "can't run jobs" in waiting_reason(job)
    site(catalogue_settings={"scheduler": "pbs"})
    assert "can't run jobs" in waiting_reason(job)
    site(catalogue_settings={})
    assert rig.finished(job).state == State.DONE


def test_only_old_bundles_that_no_job_wants_are_removed():
    site = rig.record()
    wanted, orphan, recent = (rig.probe_job(site).run for _ in range(3))
    Run.objects.exclude(pk=wanted.pk).delete()
    for run in (wanted, orphan):
        os.utime(run.bundle_path, (time.time() - 2 * runs.ORPHAN_SECONDS,) * 2)
    tasks.prune_history(Monitoring.get().pk)
    assert [run.bundle_path.exists() for run in (wanted, orphan, recent)] == [True, False, True]
