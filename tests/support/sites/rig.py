"""Lab sites as the portal sees them, and the means to move them along one step at a time."""

import contextlib
import subprocess
from datetime import timedelta

from django.utils import timezone

from accounts.core import work
from portal.demo import lab_sites
from testbed import ssh, tasks
from testbed.formats.job_specs import ProbeSpec
from testbed.jobs import records, runs
from testbed.lab import Lab
from testbed.models import Health, Job, JobQueue, Run, Site
from testbed.sites import editing
from tests.support.waiting import until


@contextlib.contextmanager
def running_lab(folder, *specs):
    lab = Lab(folder / "lab")
    try:
        lab.up(specs)
        yield lab
    finally:
        lab.destroy()


def root(lab, name, script, **options):
    done = lab.run(name, ["sh", "-ec", script], timeout=200, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


@contextlib.contextmanager
def stopped(lab, name, service):
    root(lab, name, f"lab-service {service} stop")
    try:
        yield
    finally:
        root(lab, name, f"lab-service {service} start")


def enrol(lab, name, event=None, *, judge_only=True, **fields):
    lab_site = next(site for site in lab.sites() if site.name == name)
    site = lab_sites.enrol(lab, lab_site, event, judge_only=judge_only)
    Site.objects.filter(pk=site.pk).update(**fields)
    return fresh(site)


def record(name="alpha", **fields):
    """A site that is only a record. Nothing may contact it."""
    return fresh(editing.save(Site(name=name, **{"host": f"{name}.invalid"} | fields), None))


def running_here(home):
    """A stand-in for `site_ssh.run` that leaves out only SSH."""

    def run(site, role, argv, stdin, **_):
        env = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
        done = subprocess.run(argv, input=stdin, capture_output=True, cwd=home, env=env, timeout=120)
        return ssh.Output(done.returncode, done.stdout, done.stderr)

    return run


def fresh(site):
    return Site.objects.get(pk=site.pk)


def assume_healthy(site):
    later = timezone.now() + timedelta(hours=1)
    Health.objects.filter(site=site).update(seen="ok", checked_at=later, due_at=None)
    return fresh(site)


def check(site):
    work.schedule_now(Health.objects.filter(site=site))
    tasks.check_health(site.health.pk)
    return fresh(site).health


def advance(site):
    work.schedule_now(JobQueue.objects.filter(site=site))
    tasks.advance_jobs(site.job_queue.pk)


def advance_until(job, condition):
    def has_happened():
        advance(job.site)
        job.refresh_from_db()
        return condition(job)

    until(has_happened, 240, condition.__code__)
    return job


def finished(job):
    return advance_until(job, lambda job: job.is_finished)


def probe_job(site, wall_seconds=300, *, alone=True, spec=None, pack=None, **options):
    request = runs.Request(spec or ProbeSpec(), wall_seconds, alone=alone, **options)
    return runs.start([site], request, pack).leader


def recorded_job(site, **fields):
    """A job that is only a record, in a run of its own."""
    return Job.objects.create(site=site, run=Run.objects.create(wall_seconds=60), **{"spec": {}} | fields)


def end_job(job, state="done", **fields):
    """End a job by hand, as polling would."""
    if "result" in fields:
        job.request.read_result(fields["result"])
    records.finish(Job.objects.get(pk=job.pk), state, **fields)
