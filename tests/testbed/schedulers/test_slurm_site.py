"""Jobs on a real Slurm site, with slurmdbd and enforced associations."""

import contextlib
import io
from datetime import timedelta

import pytest
from django.utils import timezone

from portal.contest.formats.problems import packages
from portal.contest.judging import submissions
from testbed.jobs import deferrals, runs
from testbed.lab import SiteSpec
from testbed.models import Job
from tests.support import factories
from tests.support.sites import rig
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("worker")]
State = Job.State


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    spec = SiteSpec("beta", scheduler="slurm", accounting=True)
    with rig.running_lab(tmp_path_factory.mktemp("slurm"), spec) as lab:
        yield lab


@pytest.fixture
def site(lab):
    """Makes the site, with the given settings."""
    yield lambda **fields: rig.assume_healthy(rig.enrol(lab, "beta", **fields))
    rig.root(lab, "beta", "scancel --user=judge")


def slurm_ids(lab, job):
    return rig.root(lab, "beta", f"squeue -h -t all -n {job.name} -o %i").split()


def let_the_grace_pass(job):
    rig.advance_until(job, lambda job: job.missing_since)
    assert not job.is_finished
    Job.objects.update(missing_since=timezone.now() - timedelta(minutes=5))
    return rig.finished(job)


@pytest.mark.usefixtures("small_problem")
def test_an_entry_is_judged_in_an_exclusive_job_with_the_sites_settings(lab, worker):
    rig.root(lab, "beta", "sacctmgr -i add qos timed; sacctmgr -i modify user judge set qos+=timed")
    event, comment = factories.event(), "it's $(id); `id` & more"
    settings = {"queue": "batch", "project": "contest", "qos": "timed"}
    directives = f'#SBATCH --comment="{comment}"\r\n\r\n# ours\r\n  --job-name=other --output=elsewhere'
    rig.assume_healthy(rig.enrol(lab, "beta", event, directives=directives, **settings))
    entry = io.BytesIO(packages.bundled()["objects"].samples()["tuned.c"])
    submission = submissions.receive(
        factories.participant(event), event.problems.get(), "count.c", entry
    ).submission
    job = worker.run_until(lambda: Job.objects.exclude(native_id="").first())
    shown = rig.root(lab, "beta", f"scontrol show job {job.native_id}")
    for expected in ("Partition=batch", "Account=contest", "QOS=timed", "OverSubscribe=NO", comment):
        assert expected in shown
    worker.run_until(lambda: submission.refresh_from_db() or submission.verdict)
    assert (submission.verdict, submission.report["node"]) == ("accepted", "beta-n1")
    worker.run_until(lambda: not Job.objects.filter(left_on_site=True).exists())
    assert rig.root(lab, "beta", "ls /work/judge/runs") == ""


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"project": "physics"}, "Invalid account or account/partition combination"),
        ({"queue": "gpu"}, "invalid partition specified: gpu"),
        ({"directives": "--no-such-option"}, "unrecognized option"),
        ({"directives": "touch /tmp/ran"}, "is not an option of sbatch"),
    ],
)
def test_a_rejected_job_keeps_the_schedulers_message(lab, site, settings, message):
    job = rig.probe_job(site(**settings))
    rig.advance(job.site)
    job.refresh_from_db()
    assert (job.state, job.left_on_site) == (State.REJECTED, False)
    assert message in job.message
    assert slurm_ids(lab, job) == []


@pytest.mark.parametrize(
    ("name", "rule", "reason"),
    [
        ("short", "maxtime=1", "PENDING (Partition"),
        ("theirs", "denyaccounts=contest", "account not permitted to use this partition|Invalid account"),
        ("narrow", "minnodes=2", "PENDING (Partition"),
    ],
)
def test_a_job_that_can_never_start_is_withdrawn(lab, site, name, rule, reason):
    rig.root(lab, "beta", f"scontrol create partitionname={name} nodes=beta-n1 {rule}")
    job = rig.finished(rig.probe_job(site(queue=name)))
    assert job.state == State.REJECTED
    assert any(words in job.message for words in reason.split("|")), job.message
    assert rig.root(lab, "beta", f"squeue -h -n {job.name}") == ""


def test_a_held_job_outlasts_a_dead_controller(lab, site):
    held = rig.probe_job(site(directives="--hold", slots=2))
    rig.advance_until(held, lambda job: "JobHeldUser" in job.message)
    assert deferrals.why_waiting(held) == "Waiting in the batch queue of beta."
    rig.root(lab, "beta", "scontrol reconfigure")  # Saves its state.
    until(
        lambda: lab.run("beta", ["grep", "-q", held.name, "/var/spool/slurmctld/job_state"]).returncode == 0
    )
    with rig.stopped(lab, "beta", "slurmctld"):
        late = rig.probe_job(site(directives=""))
        rig.advance(held.site)
        held.refresh_from_db()
        late.refresh_from_db()
        assert (held.state, held.missing_since, late.state) == (State.SUBMITTED, None, State.QUEUED)
        assert "Unable to contact slurm controller" in held.message
        assert "Unable to contact slurm controller" in rig.fresh(held.site).job_queue.error
    rig.root(lab, "beta", f"scontrol release {held.native_id}")
    assert [rig.finished(job).result["status"] for job in (held, late)] == ["done", "done"]


def test_a_vanished_job_is_lost_only_after_its_result_has_had_time_to_show(lab, site):
    job = rig.advance_until(rig.probe_job(site(directives="--hold")), lambda job: job.native_id)
    rig.root(lab, "beta", f"scancel {job.native_id}")
    assert let_the_grace_pass(job).state == State.LOST
    assert "CANCELLED" in job.message


def test_a_suspended_job_gives_no_times(lab, site):
    job = rig.probe_job(site(preamble='[ -z "$SLURM_JOB_ID" ] || sleep 250'))
    rig.advance_until(job, lambda job: job.state == State.RUNNING)
    rig.root(lab, "beta", f"scontrol suspend {job.native_id}")
    assert (rig.finished(job).state, job.result) == (State.LOST, None)


def test_a_suspension_between_two_polls_is_seen(lab, site):
    job = rig.probe_job(site(preamble='until [ -z "$SLURM_JOB_ID" ] || [ -e go ]; do sleep .1; done'))
    rig.advance_until(job, lambda job: job.state == State.RUNNING)
    folder = f"/work/judge/runs/{job.key.hex}"
    until(lambda: lab.run("beta", ["test", "-e", f"{folder}/started"]).returncode == 0)
    # scontrol returns before the node has acted. A resume that got there first would leave the job stopped.
    rig.root(lab, "beta", f"scontrol suspend {job.native_id}; sleep 3; scontrol resume {job.native_id}")
    rig.root(lab, "beta", f"touch {folder}/go")
    until(lambda: not rig.root(lab, "beta", f"squeue -h -n {job.name}"))
    assert '"done"' in rig.root(lab, "beta", f"cat {folder}/result.json")
    assert (rig.finished(job).state, job.result) == (State.LOST, None)
    assert "later resumed" in job.message


@pytest.mark.parametrize("site_also_forgot", [False, True])
@pytest.mark.parametrize("cancelled", [False, True])
def test_a_crash_after_submitting_makes_no_second_job(lab, site, monkeypatch, site_also_forgot, cancelled):
    job = rig.probe_job(site(directives="--hold"))
    with monkeypatch.context() as patch, contextlib.suppress(ZeroDivisionError):
        patch.setattr("testbed.schedulers.slurm.Slurm.parse_submit", lambda *_, **__: 1 / 0)
        rig.advance(job.site)
    [first] = slurm_ids(lab, job)
    assert Job.objects.get().state == State.QUEUED
    if site_also_forgot:
        rig.root(lab, "beta", f"rm /work/judge/runs/{job.key.hex}/submitted.json")
    if cancelled:
        runs.cancel(job.run)
        assert rig.finished(job).state == State.CANCELLED
        assert rig.root(lab, "beta", f"squeue -h -n {job.name}") == ""
    else:
        assert rig.advance_until(job, lambda job: job.native_id).native_id == first
    assert slurm_ids(lab, job) == [first]


def test_the_policys_hook_lets_a_new_account_submit(lab, worker):
    event = factories.event()
    site = rig.assume_healthy(rig.enrol(lab, "beta", event, judge_only=False))
    rig.root(lab, "beta", "sed -i 's/^# add_accounting/add_accounting/' /etc/gridchallenge/policy.*")
    rig.root(lab, "beta", "useradd -m outsider")
    factories.participant(event, key=factories.ssh_key())
    account = worker.run_until(lambda: site.accounts.filter(state="ready").first())

    def submit(user):
        return lab.run("beta", ["sbatch", "--hold", "--wrap", "true"], user=user)

    assert b"Invalid account" in submit("outsider").stderr
    until(lambda: submit(account.name).returncode == 0, 60)
