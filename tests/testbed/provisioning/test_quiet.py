"""From upload to verdict, on sites where a rival is busy."""

import io
import shlex

import pytest
from django.urls import reverse

from portal.contest.formats.problems import packages
from portal.contest.judging import submissions
from portal.contest.models import Judging, Submission
from portal.contest.organising import problems, site_choice
from portal.demo import lab_sites
from testbed.formats.job_specs import JobSpec, JudgeSpec
from testbed.models import Job, JobQueue, Provisioning, Survey
from testbed.provisioning import agent_client, quiet
from tests.support import factories, smaller_packages
from tests.support.portal import stock_ssh
from tests.support.sites import busy_programs, rig
from tests.support.sites.provisioned import RELEASED_AGENT, text_of

pytestmark = pytest.mark.slow

LOOPS = [f"loop{number}" for number in range(4)]
JUDGING = JudgeSpec(problem={}, problem_hash="", entries=[], seeds=[], gate_seed="")
WARNING = "may not be paused"


def start_loops(bed, rival, name):
    counters = busy_programs.Counters(lambda script: bed.sh(name, script))
    bed.sh(name, f"rm -f /tmp/*.count; {busy_programs.BUILD}", input=busy_programs.SOURCE.encode())
    assert bed.can_log_in(rival, name)
    command = "".join(busy_programs.detached(f"spin /tmp/{loop}.count") for loop in LOOPS)
    assert stock_ssh("-F", bed.folder / "config", name, command, key=bed.key_file(rival)).returncode == 0
    counters.await_moving(*LOOPS)
    return counters


@pytest.mark.parametrize(
    ("problem_name", "sample", "names"),
    [("objects", "tuned.c", ["alpha"]), ("objects-across-sites", "bands.c", ["alpha", "beta"])],
)
def test_a_rivals_loops_disturb_no_round_and_go_on_afterwards(
    bed, boss, organiser, problem_name, sample, names
):
    for name in names:
        bed.enrol(name)
    rival = bed.join("Bea Rival")
    package = smaller_packages.across_two_sites() if len(names) > 1 else packages.bundled()[problem_name]
    bed.settle()
    sites = [rig.assume_healthy(bed.site(name)) for name in names]
    if len(sites) > 1:
        site_choice.choose(problems.add(bed.event, package, None), sites, organiser)
    else:
        bed.event.problems.update(site=sites[0])
    problem = bed.event.problems.get(name=problem_name)
    author = factories.participant(bed.event)
    bed.settle()
    counters = [start_loops(bed, rival, name) for name in names]

    submissions.receive(author, problem, sample, io.BytesIO(package.samples()[sample]))
    bed.worker.run_until(lambda: Judging.objects.filter(faults=1) or Submission.objects.exclude(verdict=""))
    entry = Submission.objects.get()
    assert entry.verdict == "accepted", entry.judging.fault
    assert len(entry.report["rounds"]) >= 5
    assert "gc-" not in str(list(Job.objects.values_list("result", flat=True)))
    for name, loops in zip(names, counters, strict=True):
        assert "participants' busy processes are paused" in bed.sh(name, "cat /var/log/syslog")
        loops.await_moving(*LOOPS)
        loops.stop(*LOOPS)
    assert WARNING not in text_of(boss.get(sites[0].get_absolute_url()))
    boss.force_login(rival)
    assert "your busy programs there are paused" in text_of(boss.get(reverse("my-sites")))


def test_a_rival_on_another_site_of_the_same_machine_is_paused_too(bed):
    alpha, beta = bed.enrol("alpha"), bed.enrol("beta")
    rival = bed.join("Bea Rival")
    bed.settle()
    loops = start_loops(bed, rival, "beta")
    rig.assume_healthy(beta)
    job = rig.probe_job(rig.assume_healthy(alpha), spec=JUDGING)
    JobQueue.objects.update(due_at=None)
    quiet.renew(bed.site("alpha"))
    bed.settle()
    job.delete()
    with busy_programs.timed_run(bed.lab, "alpha"):
        loops.await_still(*LOOPS)
    loops.await_moving(*LOOPS)
    loops.stop(*LOOPS)


def test_the_released_agent_keeps_working_and_its_record_outlives_an_upgrade(bed, boss, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("testbed.connection.zipapps.build", lambda _: RELEASED_AGENT.read_bytes())
        site = bed.enrol()
    person = bed.join()
    bed.settle()
    uid = site.accounts.get().uid
    assert bed.can_log_in(person)

    def page():
        bed.later(Survey, Provisioning)
        return text_of(boss.get(site.get_absolute_url()))

    def renewal(spec=JUDGING):
        job = rig.probe_job(rig.assume_healthy(site), spec=spec)
        quiet.renew(bed.site())
        job.delete()
        return bed.site().provisioning

    assert "Upgrade the agent, which is version 1.1.0" in page()
    assert renewal().quiet_due_at is None

    bed.lab.put("alpha", lab_sites.AGENT_PATH, lab_sites.zipapps.build("agent"))
    upgrade = shlex.join(["python3", lab_sites.AGENT_PATH, *agent_client.install_arguments(site)])
    assert "add quiet to its verbs" in bed.sh("alpha", upgrade)
    assert "Add quiet to verbs" in page()
    assert (site.accounts.get().uid, site.repairs.count(), bed.can_log_in(person)) == (uid, 0, True)

    bed.set_policy("alpha", "verbs", "plan apply quiet teardown")
    assert WARNING not in page()
    assert renewal(JobSpec()).quiet_due_at is None
    bed.sh("alpha", "chmod 666 /etc/gridchallenge/policy.ini")
    assert "only root may own it" in renewal().unwatched
    assert "only root may own it" in text_of(boss.get(site.get_absolute_url()))
    bed.sh("alpha", "chmod 644 /etc/gridchallenge/policy.ini")
    Provisioning.objects.update(quiet_due_at=None)
    assert renewal().unwatched == ""
    bed.sh("alpha", "test -S /run/gridchallenge-agent/quiet/alpha")
