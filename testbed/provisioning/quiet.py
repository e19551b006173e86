"""Has the agent stand by to pause participants' busy processes, while a site has entries to time.

The runner starts and ends each pause on its own node. The agent stands by for ten minutes after it is asked.
"""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from accounts.core import work
from testbed import ssh
from testbed.connection import site_ssh
from testbed.models import Job, JobQueue, Provisioning, Site
from testbed.provisioning import agent_client, replies

RENEWAL_SECONDS = 120
RETRY_SECONDS = 20
TIMED = Q(spec__kind="judge")


def renew(site: Site) -> None:
    """Renew the agent's stand-by. A failure delays no job, since the runner discards disturbed rounds."""
    status, now = Provisioning.objects.get(site=site), timezone.now()
    if not is_possible(site, status) or status.policy.get("paused"):
        return
    if status.quiet_due_at and status.quiet_due_at > now:
        return
    neighbours = Site.objects.filter(host=site.host, machine_lock=site.machine_lock).exclude(machine_lock="")
    timed = Job.objects.filter(TIMED, state__in=Job.UNFINISHED)
    if not site.health.takes_test_jobs:
        return
    if timed.filter(site=site).exists():
        # Participants on the machine's other sites share its CPUs. Each site asks its own agent.
        work.schedule_now(JobQueue.objects.filter(site__in=neighbours.exclude(pk=site.pk)))
    elif not timed.filter(site__in=neighbours).exists():
        return
    # Stored before the call, so that an account that is created meanwhile can make it due again.
    status.store(quiet_due_at=now + timedelta(seconds=RENEWAL_SECONDS))
    listed = [] if site.is_fork else site.health.nodes
    nodes = [node["name"] for node in listed if node["state"] not in ("down", "drained", "asleep")]
    try:
        reply = agent_client.ask(site, "quiet", replies.Quiet, seconds=60 + len(nodes) / 4, nodes=nodes)
    except ssh.SshError as error:
        wait = site_ssh.LOGIN_REFUSED_RETRY_SECONDS if isinstance(error, ssh.LoginRefused) else RETRY_SECONDS
        status.store(quiet_due_at=now + timedelta(seconds=wait), unwatched=replies.clean(str(error)))
    else:
        status.store(unwatched=" ".join(reply.unwatched)[: replies.MAX_TEXT])


def is_possible(site: Site, status: Provisioning) -> bool:
    return not (site.is_judge_only or site.is_manual) and "quiet" in status.policy.get("verbs", [])


def why_not_quiet(site: Site) -> str:
    """For a site's administrators: why participants aren't paused there, if they should be and aren't."""
    status = site.provisioning
    if site.is_judge_only or not status.policy:
        return ""
    if site.is_manual:
        return "The portal can't ask an agent that is run by hand."
    if agent_client.is_outdated(status.agent_version):
        return (
            f"Upgrade the agent, which is version {status.agent_version}: download it and run its install "
            "command again. Then add quiet to verbs in its policy."
        )
    return status.unwatched if is_possible(site, status) else "Add quiet to verbs in the agent's policy."
