"""Break real sites, and see the right state within two checks, with one alert and one on recovery."""

import contextlib
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import OutgoingMail
from testbed import ssh
from testbed.connection import queries
from testbed.health import checks, inspection, monitor, software
from testbed.jobs import deferrals, runs, site_scheduler
from testbed.lab import SiteSpec
from testbed.models import Health, Job, Monitoring, Site, SiteMonitoring
from testbed.sites import editing
from tests.support.sites import rig
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("worker", "organiser")]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    specs = [SiteSpec("alpha", work_tmpfs_mb=64), SiteSpec("beta", "slurm", gatekeeper=True, node_count=2)]
    with rig.running_lab(tmp_path_factory.mktemp("health"), *specs) as lab:
        yield lab


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A busy machine mustn't look like a broken site."""
    monkeypatch.setattr(inspection, "CHECK_SECONDS", 200)
    monkeypatch.setattr(inspection, "COMMAND_SECONDS", 150)
    monkeypatch.setattr(software, "KNOWN", {name: software.KNOWN[name] for name in ("ssh", "gcc", "GXP")})


def healthy(lab, name, **fields):
    site = rig.enrol(lab, name, **fields)
    health = rig.check(site)
    assert health.state == "ok", health.problems
    return rig.fresh(site)


def alerts():
    return [mail.subject.rpartition("] ")[2] for mail in OutgoingMail.objects.order_by("pk")]


def named(health, name):
    return next(check for check in health.checks if check["name"] == name)


def run_test_job(site):
    return rig.finished(site.jobs.filter(is_test=True, node_count=1).last())


def see_an_outage(site, breakage, name, seen, plain):
    with breakage:
        rig.check(site)
        health = rig.check(site)
        assert (health.state, health.problems[0]["name"]) == ("down", name)
        assert seen in health.detail
        assert health.problems[0]["advice"]
        assert plain in health.reason
        assert "recover" in deferrals.why_waiting(Job(site=rig.fresh(site), wall_seconds=1))
        assert alerts() == [f"{site} is down"]
        rig.check(site)
    assert [rig.check(site).state for _ in range(2)] == ["ok", "ok"]
    assert alerts() == [f"{site} is down", f"{site} has recovered"]
    assert site.incidents.get().ended_at


@contextlib.contextmanager
def altered(lab, name, change, repair, node=None):
    rig.root(lab, name, change, node=node)
    try:
        yield
    finally:
        rig.root(lab, name, repair, node=node)


def login_script(lab, text):
    script = "~judge/.bashrc"
    return altered(lab, "alpha", f"echo '{text}' > {script}", f"rm {script}")


@contextlib.contextmanager
def shortly(breakage, module, deadline):
    with breakage, pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, deadline, 1)
        yield


def test_sshd_stopped(lab):
    breakage = rig.stopped(lab, "alpha", "sshd")
    see_an_outage(healthy(lab, "alpha"), breakage, "Login", "127.0.0.1", "refused the connection")


def test_a_site_that_accepts_and_never_answers(lab):
    frozen = altered(lab, "alpha", *(f"kill -{word} $(cat /run/lab/sshd.pid)" for word in ("STOP", "CONT")))
    breakage = shortly(frozen, ssh, "CONNECT_SECONDS")
    see_an_outage(healthy(lab, "alpha"), breakage, "Login", "did not answer", "does not answer")


def test_a_login_that_hangs(lab):
    breakage = shortly(login_script(lab, "sleep 30"), inspection, "CHECK_SECONDS")
    see_an_outage(healthy(lab, "alpha"), breakage, "Login", "did not answer", "does not answer")


def test_a_flood_on_both_streams(lab):
    breakage = login_script(lab, "yes >&2 & exec yes")
    see_an_outage(healthy(lab, "alpha"), breakage, "Login", "more than 4 MB", "floods")


def test_a_full_work_disk(lab):
    breakage = altered(lab, "alpha", "cat /dev/zero > /work/filler || true", "rm /work/filler")
    see_an_outage(healthy(lab, "alpha"), breakage, "Disk", "Only 0 MB", "disk is full")


def test_a_broken_sandbox(lab):
    path = "/usr/local/bin/bwrap"
    breakage = altered(lab, "alpha", f"ln -s /bin/false {path}", f"rm {path}")
    see_an_outage(
        healthy(lab, "alpha", extra_paths="/etc/ssh"), breakage, "Sandbox", "doesn't work", "sandbox"
    )


def test_a_changed_host_key(lab, organiser):
    site, key = healthy(lab, "alpha"), "/etc/ssh/ssh_host_ed25519_key"

    @contextlib.contextmanager
    def until_confirmed():
        rig.root(lab, "alpha", f"rm {key}; ssh-keygen -q -t ed25519 -N '' -f {key}; lab-service sshd restart")
        yield
        editing.pin_host_key(site, rig.fresh(site).changed_host_key, organiser)

    see_an_outage(site, until_confirmed(), "Login", "has changed to SHA256:", "host key has changed")


def test_slurmd_killed_is_seen_before_slurm_notices(lab):
    site = healthy(lab, "beta")
    with rig.stopped(lab, "beta", "slurmd"):
        assert "Probed: Connection refused" in rig.check(site).detail
    assert rig.check(site).state == "ok"
    assert alerts() == []  # One bad check isn't a confirmed change.
    see_an_outage(site, rig.stopped(lab, "beta", "slurmd"), "Nodes", "0 of 2 nodes up", "No compute node")


def test_slurmctld_killed(lab):
    @contextlib.contextmanager
    def breakage():
        with rig.stopped(lab, "beta", "slurmctld"):
            yield
        until(lambda: rig.root(lab, "beta", "sinfo -h -o %T").split() == ["idle"])

    see_an_outage(healthy(lab, "beta"), breakage(), "Scheduler", "Unable to contact slurm", "batch system")


def test_one_dead_node_of_two_only_warns(lab):
    site = healthy(lab, "beta")
    with altered(lab, "beta", "lab-service slurmd stop", "lab-service slurmd start", node="beta-n2"):
        health = rig.check(site)
        assert (health.state, health.takes_runs, health.reason) == ("warning", True, "Nodes down: 1 of 2.")
        assert [node["state"] for node in health.nodes] == ["idle", "down"]
        SiteMonitoring(site=site, probes_nodes=False).save()
        assert "Probed" not in rig.check(site).detail


def test_the_gatekeeper_and_its_certificate(lab, monkeypatch):
    monkeypatch.setattr(
        inspection, "HOST_CERTIFICATE", "/nowhere"
    )  # It has to come from the gatekeeper itself.
    site = healthy(lab, "beta", gatekeeper="beta.lab.test")
    assert "valid until" in named(site.health, "Host certificate")["seen"]
    monkeypatch.setattr(inspection, "HOST_CERTIFICATE", "/etc/grid-security/hostcert.pem")
    monkeypatch.setattr(checks, "CERTIFICATE_NOTICE", timedelta(days=100_000))
    with rig.stopped(lab, "beta", "gatekeeper"):
        health = rig.check(site)
    assert [check["name"] for check in health.problems] == ["Gatekeeper", "Host certificate"]
    assert "expires on" in health.problems[1]["seen"]
    assert health.takes_runs


def test_a_refused_test_job_holds_runs_until_the_settings_change(lab):
    site = healthy(lab, "beta", directives="--constraint=nothing")
    assert run_test_job(site).state == "rejected"
    assert [rig.check(site).state for _ in range(2)] == ["down", "down"]
    assert "Invalid feature specification" in rig.fresh(site).health.detail
    assert site.jobs.count() == 1
    Site.objects.update(directives="")
    rig.check(site)
    assert run_test_job(site).result["status"] == "done"
    health = rig.check(site)
    assert health.state == "ok"
    assert "run on beta-n" in named(health, "Test job")["seen"]
    assert site.jobs.filter(node_count=1).count() == 2


def test_a_shared_test_job_is_collected_without_a_query(lab):
    site = rig.assume_healthy(rig.enrol(lab, "beta", queries_per_minute=1))
    queries.charge(site, 1000)  # No turn comes before `finished` would give up.
    job = rig.finished(rig.probe_job(site, is_test=True, exclusive=False))
    assert job.result["status"] == "done"
    assert "OverSubscribe=OK" in rig.root(lab, "beta", f"scontrol show job {job.native_id}")


def test_a_job_decides_whether_a_batch_sites_sandbox_works(lab):
    rig.root(lab, "beta", "mkdir -p /work/broken; ln -sf /bin/false /work/broken/bwrap")
    preamble = 'if [ -n "$SLURM_JOB_ID" ]; then PATH=/usr/bin:$PATH; else PATH=/work/broken:$PATH; fi'
    site = rig.enrol(lab, "beta", preamble=preamble)
    assert rig.check(site).state == "down"
    run_test_job(site)
    assert rig.check(site).state == "ok"
    Site.objects.update(preamble='[ -z "$SLURM_JOB_ID" ] || PATH=/work/broken:$PATH')
    rig.check(site)
    for state in ("warning", "down"):
        assert run_test_job(site).result["status"] == "fault"
        assert rig.check(site).state == state


def test_an_entry_does_not_queue_behind_a_waiting_test_job(lab):
    site = healthy(lab, "beta", directives="--hold")
    test_job = rig.advance_until(site.jobs.get(), lambda job: job.message)
    Site.objects.update(directives="")
    assert rig.finished(rig.probe_job(site)).state == "done"
    assert rig.finished(test_job).state == "cancelled"


def test_a_test_job_keeps_its_place_while_entries_wait_for_its_verdict(lab):
    site = healthy(lab, "beta", directives="--hold")
    test_job, entry = rig.advance_until(site.jobs.get(), lambda job: job.message), rig.probe_job(site)
    Health.objects.update(seen="down", checks=[{"name": "Test job", "state": "down"}])
    rig.advance(site)
    assert [job.state for job in site.jobs.all()] == ["submitted", "queued"]
    for job in (entry, test_job):
        runs.cancel(job.run)
    rig.finished(test_job)


def test_required_software(lab):
    site = healthy(lab, "alpha")
    found = {item["name"]: item for item in site.health.software}
    assert found["gcc"]["version"] == rig.root(lab, "alpha", "gcc -dumpfullversion").strip()
    assert not found["GXP"]["installed"]
    Monitoring.objects.update(required_software="gxp\ngcc >= 999\nShell: bash --version $(exit)")
    assert rig.check(site).reason == "Missing or too old: gcc, GXP."


def test_costly_checks_leave_a_timed_run_alone(lab):
    site = healthy(lab, "alpha")
    hold = f"flock {site_scheduler.machine_lock(site)} sh -c 'touch /tmp/held; sleep 250'"
    start = (
        f"setsid {hold} >/dev/null 2>&1 & echo $! > /tmp/holder; until [ -e /tmp/held ]; do sleep .1; done"
    )
    with altered(lab, "alpha", start, "kill -s TERM -- -$(cat /tmp/holder)"):
        monitor.check_thoroughly(site)
        health = rig.check(site)
        assert (health.state, health.software_checked_at) == ("ok", None)
    assert rig.check(site).software_checked_at


def test_a_pause_file_holds_jobs_on_a_site_with_no_agent(lab):
    site = healthy(lab, "alpha")
    Health.objects.update(test_job_due_at=timezone.now())
    with altered(lab, "alpha", "touch /work/judge/pause", "rm /work/judge/pause"):
        rig.check(site)
        assert "paused" in deferrals.why_waiting(Job(site=rig.fresh(site), wall_seconds=1))
        assert not site.jobs.exists()
    rig.check(site)
    assert run_test_job(site).result["status"] == "done"
