"""Lets like jobs that wait share one job, on their own site or on another that they may use.

They are held back until a node is about to be free, so that those who come meanwhile can join them. Only
their own site's queue does this, so no two queues decide about one job.
"""

import tarfile
import zlib
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts import private_files
from accounts.core import work
from testbed.bookings import admission
from testbed.formats import shared_jobs
from testbed.jobs import deferrals, grouping, lanes, records
from testbed.models import Job, JobQueue, Run, Site

MOST_BYTES = 64 << 20  # A shared job whose entries have this much takes no more.
PATIENCE = timedelta(minutes=2)  # With another site's scheduler.


def release(site: Site, line: Sequence[Job], *, is_closed: bool = False) -> list[Job]:
    """Give the groups whose turn has come their sites. Return the line of the jobs that may start here."""
    if not any(job.is_flexible for job in line):
        return list(line)
    booked, choices = admission.Bookings(site), lanes.Choices(without_own=is_closed)
    loads = Counter({site.pk: _load(site, is_own=True)})
    released = []
    for group in grouping.groups(line, booked, choices.count):
        first = group.jobs[0]
        if not group.is_flexible:
            released.append(first)
            is_stuck = booked.why_deferred(admission.Need.of(first)) or deferrals.why_too_few_nodes(first)
            loads[site.pk] += not (first.part_count or is_stuck or deferrals.why_too_few_hours(first))
            continue
        for there in choices.of(first):
            if there.site.pk not in loads:
                loads[there.site.pk] = _load(there.site, is_own=False)
        free = [there for there in choices.of(first) if loads[there.site.pk] < there.most_jobs]
        # An idle node anywhere comes before a place behind a running job.
        if not (chosen := min(free, key=lambda there: loads[there.site.pk] // there.count, default=None)):
            continue
        loads[chosen.site.pk] += 1
        if chosen.site == site and len(group.jobs) == 1:
            records.note(first, likely_seconds=group.seconds)
            released.append(first)
        elif (shared := _share(group, chosen.site)) and chosen.site == site:
            released.append(shared)
    return released


def portable() -> QuerySet[Job]:
    """The unfinished jobs that may go to another site, or have gone."""
    return Job.objects.filter(state__in=(Job.State.QUEUED, Job.State.SHARED)).exclude(other_sites=[])


@transaction.atomic
def allow(jobs: QuerySet[Job], other_sites: Sequence[Site]) -> None:
    """Change which other sites may run those of the jobs that still wait, and may share one."""
    waiting = records.lock(jobs.filter(state=Job.State.QUEUED).exclude(share_key=""))
    waiting.update(other_sites=[site.pk for site in other_sites])
    work.schedule_now(JobQueue.objects.filter(site__in=waiting.values("site")))


@transaction.atomic
def confine(jobs: QuerySet[Job], other_sites: Sequence[Site]) -> None:
    """Keep the jobs from any further sites. `review` takes back those that are there."""
    allowed = {site.pk for site in other_sites}
    keys = [key for key, sites in jobs.values_list("pk", "other_sites") if not allowed.issuperset(sites)]
    changed = records.lock(Job.objects.filter(pk__in=keys))
    for job in changed.only("other_sites"):
        job.store(other_sites=[key for key in job.other_sites if key in allowed])
    work.schedule_now(JobQueue.objects.filter(site__in=changed.values("site")))


def review(site: Site) -> None:
    """End the site's parts that were cancelled, and take back those whose shared job is stuck."""
    parts = site.jobs.filter(state=Job.State.SHARED)
    for shared in Job.objects.filter(pk__in=parts.values("shared")).select_related("site").defer("spec"):
        own = parts.filter(shared=shared)
        for part in own.filter(cancel_requested=True):
            records.finish(part, Job.State.CANCELLED)
        is_away, is_closed = shared.site != site, deferrals.why_closed(shared.site, is_test=False)
        if is_away and any(shared.site_id not in keys for keys in own.values_list("other_sites", flat=True)):
            records.requeue(own)
        elif shared.state == Job.State.QUEUED and not lanes.is_open(shared.site, shared):
            records.requeue(own)  # Another site may take them, or a booking may be for one of their teams.
        elif is_closed:
            records.requeue(own if is_away else own.exclude(other_sites=[]))
        elif is_away and _is_overdue(shared):
            records.requeue(own, other_sites=[])
        if not own.exists():
            records.request_cancellation(Job.objects.filter(pk=shared.pk))


def _is_overdue(shared: Job) -> bool:
    ahead = timedelta(seconds=2 * (shared.likely_seconds or 0))
    return shared.started_at is None and timezone.now() - shared.queued_at > PATIENCE + ahead


def _load(site: Site, *, is_own: bool) -> int:
    """The jobs that come before a group. Of its own site's line, the caller counts those that do."""
    queued = site.jobs.filter(state=Job.State.QUEUED, is_test=False)
    on_site = site.jobs.filter(state__in=Job.ON_SITE, is_test=False)
    if is_own:  # Untimed jobs share nodes. A steady stream of them must not keep timed ones out of the line.
        queued, on_site = queued.filter(part_count__gt=0), on_site.filter(timed=True)
    return queued.count() + on_site.count()


def _share(group: grouping.Group, site: Site) -> Job | None:
    """Queue one job for the group on `site`, unless some of its jobs have been cancelled meanwhile."""
    keys = [job.pk for job in group.jobs]
    whole = Job.objects.select_related("run").in_bulk(keys)
    run = Run(wall_seconds=group.jobs[0].wall_seconds)
    if not (parts := _bundle(run, [whole[key] for key in keys])):
        run.bundle_path.unlink(missing_ok=True)
        return None
    first, specs = parts[0], [part.spec for part in parts]
    shared = Job(
        site=site,
        spec=shared_jobs.joined(specs, group.patience) if first.share_key else first.spec,
        party=lanes.SHARED_PARTY,
        keeps_place=True,
        part_count=len(parts),
        likely_seconds=group.seconds,
        **{name: getattr(first, name) for name in Job.NEEDS},
    )
    waiting = Job.objects.filter(
        pk__in=[part.pk for part in parts], state=Job.State.QUEUED, cancel_requested=False
    )
    with transaction.atomic():
        run.save()
        shared.run = run
        shared.save()
        records.lock(waiting, site.pk)
        if waiting.update(state=Job.State.SHARED, shared=shared, submitted_at=timezone.now()) == len(parts):
            if site.pk != first.site_id:
                work.schedule_now(JobQueue.objects.filter(site=site))
            return shared
        transaction.set_rollback(True)
    run.bundle_path.unlink(missing_ok=True)
    return None


def _bundle(run: Run, jobs: Sequence[Job]) -> list[Job]:
    """Write the first job's files and the others' entries, and return the jobs that are in the bundle."""
    packed: list[Job] = []
    size = 0
    with (
        private_files.writing(run.bundle_path) as file,
        tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as bundle,
    ):
        for job in jobs:
            if size >= MOST_BYTES:
                break
            try:
                with tarfile.open(job.run.bundle_path) as own:
                    members = [one for one in own if not packed or one.name.startswith("entries/")]
                    for member in members:
                        bundle.addfile(member, own.extractfile(member))
            except (FileNotFoundError, tarfile.TarError, EOFError, zlib.error):
                message = "The job's files can't be read from the portal's data folder."
                records.finish(job, Job.State.LOST, message=message)
                continue
            size += sum(one.size for one in members if one.name.startswith("entries/"))
            packed.append(job)
    return packed
