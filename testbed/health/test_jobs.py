"""The test job: now and then, a small real job goes through the site's queue and its sandbox."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.timesince import timesince

from testbed.bookings import admission
from testbed.connection import untrusted
from testbed.formats.job_specs import ProbeSpec
from testbed.health import inventory, job_types, software
from testbed.health.checks import Check
from testbed.jobs import deferrals, runs
from testbed.models import Health, Job, Site
from testbed.models.health import TEST_JOB
from testbed.onsite.frontend import Answer

INTERVAL = timedelta(hours=1)
RETRY = timedelta(minutes=5)
LONG_WAIT = timedelta(hours=1)
WALL_SECONDS = 120
DAY = timedelta(days=1)
# This is no fault of the site. Until such a job is pruned, test jobs take a whole node.
REFUSED_TO_SHARE = Q(is_test=True, exclusive=False, state=Job.State.REJECTED)


def request(site: Site) -> None:
    Health.objects.filter(site=site).update(test_job_due_at=timezone.now(), test_job_is_routine=False)


def passed_since(site: Site, when: datetime) -> bool:
    return any(_passed(job) and job.queued_at >= when for job in _latest(site)[:1])


def software_found(site: Site, settings_digest: str) -> Answer:
    """What each tool answered in the sandbox of a recent test job that had these settings."""
    for job in _latest(site):
        if (report := job.report) and ProbeSpec.model_validate(job.spec).settings == settings_digest:
            return report.probe.software
    return {}


def check(site: Site) -> Check | None:
    """One failure may be chance. After a second, or the scheduler's refusal, entries would fail too."""
    latest, plain = _latest(site), "A test job through the queue fails."
    waiting = site.jobs.filter(is_test=True, node_count=1, state=Job.State.SUBMITTED).first()
    if latest and latest[0].state == Job.State.REJECTED:
        advice = "Correct the site's queue, project, QOS or directives, or fix the site and use Check now."
        return Check(
            TEST_JOB, "down", latest[0].message, advice, "The batch system refuses the portal's jobs."
        )
    if latest and not _passed(latest[0]):
        twice = len(latest) > 1 and not _passed(latest[1])
        advice = "Check that the nodes have the work folder, the judge account, Python and gcc."
        return Check(TEST_JOB, "down" if twice else "warning", latest[0].message, advice, plain)
    if waiting:
        seen = f"Waiting in the queue for {timesince(waiting.queued_at)}. {waiting.message}".strip()
        if timezone.now() - waiting.queued_at < LONG_WAIT or _is_booked(site):
            return Check(TEST_JOB, "ok", seen)
        advice = "Entries will wait as long. Look for a full or stopped queue, or a held job."
        return Check(TEST_JOB, "warning", seen, advice, "Jobs wait over an hour in the queue.")
    if latest and (report := latest[0].report):
        node, ago = untrusted.one_line(report.node, 100), timesince(latest[0].queued_at)
        return Check(TEST_JOB, "ok", f"A small program was built and run on {node}, {ago} ago.")
    return None


def start_if_due(site: Site) -> None:
    health, now, row = site.health, timezone.now(), Health.objects.filter(site=site)
    due, is_routine = row.values_list("test_job_due_at", "test_job_is_routine").get()
    if due is None:  # A new fork site: the other checks have just tried all but the job types.
        row.update(test_job_due_at=now + RETRY)
        return
    job_types.record(site)
    is_suspect = _is_suspect(site)
    is_routine = is_routine and not is_suspect
    if due <= now and is_routine and (shown_at := _shown_to_work_at(site)):
        due = shown_at + INTERVAL
        row.filter(test_job_is_routine=True).update(test_job_due_at=due)
    unfinished, is_due = site.jobs.filter(state__in=Job.UNFINISHED), due <= now or is_suspect
    if is_due:  # A job that waits for two nodes must not delay the test that says whether the site works.
        for wide in unfinished.filter(is_test=True, node_count__gt=1).exclude(state=Job.State.RUNNING):
            runs.cancel(wide.run)
        unfinished = unfinished.exclude(is_test=True, node_count__gt=1, cancel_requested=True)
    # Entries come first, unless they are waiting for this very test.
    if (unfinished if health.takes_runs else unfinished.filter(is_test=True)).exists():
        return
    if not is_due:
        _start_across_nodes(site)
        return
    if deferrals.why_deferred(Job(site=site, is_test=True, wall_seconds=WALL_SECONDS)) or _is_booked(site):
        return
    spec = ProbeSpec(types=job_types.to_try(site))
    if (adapter := site.adapter) and not adapter.shares_front_end:
        tools = {item.name: item.argv for item in software.wanted_on(site) if item.name in software.TOOLCHAIN}
        spec.software, spec.settings = tools, row.values_list("settings_digest", flat=True).get()
    if spec.types:  # Software changes as seldom as the job types do.
        spec.software[inventory.KEY] = inventory.command()
    # A test that follows a change or a fault has to show that jobs like the entries' are accepted.
    exclusive = not is_routine or site.jobs.filter(REFUSED_TO_SHARE).exists()
    with transaction.atomic():
        runs.start([site], runs.Request(spec, WALL_SECONDS, is_test=True, exclusive=exclusive))
        row.update(test_job_due_at=now + INTERVAL, test_job_is_routine=True)


def _shown_to_work_at(site: Site) -> datetime | None:
    """When a real job last did what a test job would. One still goes daily, to look at the software."""
    now, latest = timezone.now(), _latest(site)
    if not (latest and _passed(latest[0]) and now - latest[0].queued_at < DAY):
        return None
    recent = site.jobs.filter(finished_at__gt=now - INTERVAL, is_test=False, result__status="done")
    recent = recent.filter(shared=None)  # A part of a shared job may have run on another site.
    return recent.order_by("-finished_at").values_list("finished_at", flat=True).first()


def _start_across_nodes(site: Site) -> None:
    latest = _latest(site)
    if not (latest and _passed(latest[0]) and site.health.takes_runs) or _is_booked(site, nodes=2):
        return
    tried_at = site.health.across_nodes_tested_at
    if not latest[0].exclusive and tried_at and timezone.now() - tried_at < DAY:
        return  # What fails there is not worth two whole nodes every hour.
    if deferrals.why_deferred(
        Job(site=site, is_test=True, wall_seconds=job_types.WALL_SECONDS, node_count=2)
    ):
        return
    if wanted := job_types.request_across_nodes(site, after=latest[0]):
        runs.start([site], wanted)


def _is_booked(site: Site, nodes: int = 1) -> bool:
    return bool(admission.Bookings(site).why_deferred(admission.Need(nodes, WALL_SECONDS, "")))


def _is_suspect(site: Site) -> bool:
    """Whether a failure, of a test job or of any job since, calls for a test job before the next is due."""
    latest = _latest(site)
    if site.jobs.filter(REFUSED_TO_SHARE, pk__gt=latest[0].pk if latest else 0).exists():
        return True
    if not latest or latest[0].state == Job.State.REJECTED:
        return False
    if not _passed(latest[0]):
        is_first_failure = len(latest) == 1 or _passed(latest[1])
        return is_first_failure or timezone.now() - (latest[0].finished_at or latest[0].queued_at) > RETRY
    since = site.jobs.filter(finished_at__gt=latest[0].queued_at, is_test=False)
    return since.filter(
        Q(state__in=(Job.State.LOST, Job.State.REJECTED)) | Q(result__fault__kind="site")
    ).exists()


def _latest(site: Site) -> list[Job]:
    ended = site.jobs.filter(is_test=True, node_count=1, state__in=job_types.ENDED)
    return list(ended.exclude(REFUSED_TO_SHARE).order_by("-pk")[:2])


def _passed(job: Job) -> bool:
    return job.report is not None
