"""Finds what would break logins or runs on a site, before anyone depends on it."""

import dataclasses
from datetime import timedelta

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from accounts.core import mail, work
from accounts.formats.credentials.host_keys import are_of_several_machines
from testbed.formats.job_specs import ProbeSpec
from testbed.jobs import deferrals, runs, site_scheduler
from testbed.models import Job, Provisioning, Site, Survey
from testbed.onsite.runner import faults
from testbed.provisioning import agent_client, recording, replies
from testbed.schedulers.registry import ADAPTERS

PROBE_SECONDS = 300
RECHECK = timedelta(minutes=5)
SEVERAL_NODES = (
    "The confirmed host keys are those of several machines, but the agent knows of one, and would miss "
    "sessions on the others. If a key was replaced instead, remove the old one in step 1."
)
SEVERAL_FORK_NODES = (
    "With no batch system, jobs run on the machine that answers, and the confirmed host keys are those of "
    "several. Give the name of one machine, and remove the other keys in step 1."
)
TITLES = {
    "agent": "Agent",
    "authorized_keys": "Key files",
    "login_rules": "Login rules",
    "homes": "Homes",
    "directory": "Directory service",
    "grid_mapfile": "Grid-mapfile",
    "scheduler": "Scheduler, as root",
    "nodes": "Accounts on nodes",
    "login_nodes": "Login nodes",
}


@dataclasses.dataclass(frozen=True)
class Result:
    title: str
    state: str  # ok, failed, waiting or note.
    seen: str
    request: str = ""  # To send to the site's administrator as it stands.


def request(site: Site) -> None:
    """Ask the agent, and send a job through the queue that builds and runs a program in the sandbox."""
    status = Provisioning.objects.get(site=site)
    probe = runs.Request(ProbeSpec(), PROBE_SECONDS, is_test=True)  # It starts despite a failing sandbox.
    with transaction.atomic():
        if (status.probe is None or status.probe.is_finished) and (run := runs.start([site], probe)):
            status.store(probe=run.leader)
        if not site.is_judge_only:
            status.store(preflight_due_at=timezone.now(), preflight_at=None)
        work.schedule_now(Survey.objects.filter(site=site))


def recheck(site: Site) -> None:
    """Have the agent look at sshd's rules again. Its last findings stand until then."""
    if not (site.is_judge_only or site.is_manual):
        Provisioning.objects.filter(site=site).update(preflight_due_at=timezone.now())
        work.schedule_now(Survey.objects.filter(site=site))


def record(status: Provisioning, findings: list[replies.Finding]) -> None:
    """Store the findings. While any check fails, the preflight is repeated."""
    now = timezone.now()
    due = None if all(finding["ok"] for finding in findings) else now + RECHECK
    was_blocked = status.blocks_logins
    status.store(preflight=findings, preflight_at=now, preflight_due_at=due)
    if was_blocked and not status.blocks_logins:
        work.schedule_now(Provisioning.objects.filter(pk=status.pk))
        recording.schedule_selftests(status.site, status.site.accounts.filter(selftest_ok=False))


def record_no_reply(status: Provisioning, error: str) -> None:
    ask = (
        f"Please install the agent on {status.site.host}. Download {mail.link(reverse('agent-download'))} "
        f"and run this as root: {agent_client.install_command(status.site)}"
    )
    finding = {"check": "agent", "ok": False, "seen": replies.clean(error), "request": ask}
    status.store(preflight=[finding], preflight_at=timezone.now())


def results(status: Provisioning) -> list[Result]:
    site = status.site
    roles = ["judge"] if site.is_judge_only or site.is_manual else ["judge", "agent"]
    found = [
        Result("Second factor", "failed", "The site asks the portal for more than its key.", request)
        for request in dict.fromkeys(filter(None, map(status.login_requests.get, roles)))
    ]
    if status.preflight_due_at and not status.preflight_at:
        seen = "Run the first request by hand, and upload its reply." if site.is_manual else "Asking."
        found.append(Result("Agent", "waiting", seen))
    elif not site.is_judge_only:
        if status.preflight and status.preflight[0]["check"] != "agent":
            found.append(Result("Agent", "ok", f"Version {status.agent_version} answered."))
        found += [
            Result(TITLES.get(c["check"], c["check"]), "ok" if c["ok"] else "failed", c["seen"], c["request"])
            for c in status.preflight
        ]
        if status.policy and not status.policy.get("login_nodes") and are_of_several_machines(site.host_key):
            found.append(Result("Login nodes", "failed", SEVERAL_NODES, _login_nodes_request(site)))
    return [*found, _scheduler(site), job_result(site, status.probe)] if status.probe else found


def _login_nodes_request(site: Site) -> str:
    return (
        f"Please download {mail.link(reverse('agent-download'))} and run this as root where the agent is "
        f"installed, with all the login nodes' names: {agent_client.install_command(site)} --login-nodes A,B"
    )


def _scheduler(site: Site) -> Result:
    title = "Where jobs run"
    if unusable := site_scheduler.why_unusable(site):
        return Result(title, "waiting" if site_scheduler.is_unknown(site) else "failed", unusable)
    if site.is_fork and are_of_several_machines(site.host_key):
        return Result(title, "failed", SEVERAL_FORK_NODES)
    if site.is_fork:
        return Result(
            title, "ok", "On the front end itself, with no batch system. Edit the site if it has one."
        )
    return Result(title, "ok", f"In the batch system, {ADAPTERS[site.scheduler].label}.")


def job_result(site: Site, job: Job) -> Result:
    title = "Sandbox in a job"
    if not job.is_finished:
        return Result(title, "waiting", deferrals.why_waiting(job) or f"{job.get_state_display()}.")
    if job.state == Job.State.CANCELLED:
        return Result(title, "waiting", "The job gave way to an entry. Test the connection again.")
    if job.report:
        how = "without a sandbox, as this site allows" if site.trusts_entries else "in the sandbox"
        return Result(title, "ok", f"A job built and ran a program {how}.")
    seen = replies.clean(job.fault.message)
    return Result(title, "failed", seen, _request_for(site, job, seen))


def _request_for(site: Site, job: Job, seen: str) -> str:
    judge, said = site.judge_user, f"The job said: {seen}"
    if job.fault.code == faults.EXTRA_PATHS:  # Discovery offers them.
        return ""
    if job.fault.code == faults.NO_SANDBOX:  # The runner has written what to ask for.
        return seen
    if job.state == Job.State.DONE:
        return f"Please make sure that jobs of {judge} can build and run a C program in a sandbox. {said}"
    if site.is_fork:
        return f"Please exempt {judge} from whatever ends long or detached processes on {site.host}. {said}"
    where = f" in the queue {site.queue}" if site.queue else ""
    if job.state == Job.State.REJECTED:
        return f"Please let {judge} run batch jobs{where}, and tell us the account and QOS to use. {said}"
    return (
        f"Please let {judge} run batch jobs{where}, with {site.work_dir} shared with the nodes and "
        f"Python 3.9 or later on them as {site.python}. {said}"
    )
