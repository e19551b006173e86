"""How many jobs of one kind a site can run side by side, within what it allows."""

import dataclasses

from testbed.bookings import admission
from testbed.jobs import deferrals
from testbed.jobs.blocks import block_settings, lifecycle, packing
from testbed.models import Job, Site
from testbed.models.blocks import Block

SHARED_PARTY = "shared"  # A shared job uses no team's booking. Its parts have taken their teams' turns.


@dataclasses.dataclass(frozen=True)
class Lanes:
    site: Site
    count: int
    most_jobs: int  # That are worth having on the site, running or not.


def of(site: Site, job: Job) -> Lanes:
    slots, settings = deferrals.most_jobs(site), block_settings.of(site)
    uses_blocks = job.is_packable and not lifecycle.why_unused(site, settings)
    count = slots * settings.max_nodes if uses_blocks else slots
    if site.is_fork or site.health.nodes:
        count = min(count, 1 if site.is_fork else deferrals.nodes_up(site, job.gpus) // job.node_count)
    count = max(1, count)
    # A block's worker finds its next job waiting, so that it needn't idle until a poll.
    return Lanes(site, count, max(slots, packing.WORTH_A_BLOCK * count if uses_blocks else 0))


class Choices:
    """The lanes that are open to each kind of job just now, looked up once."""

    def __init__(self, *, without_own: bool = False) -> None:
        self.without_own = without_own
        self.found: dict[tuple[object, ...], list[Lanes]] = {}

    def of(self, job: Job) -> list[Lanes]:
        """Its own site's come first."""
        kind = (*(getattr(job, name) for name in Job.NEEDS), *job.other_sites)
        if kind not in self.found:
            others = Site.objects.contactable().filter(pk__in=job.other_sites)
            sites = [*([] if self.without_own else [job.site]), *others]
            self.found[kind] = [of(site, job) for site in sites if is_open(site, job)]
        return self.found[kind]

    def count(self, job: Job) -> int:
        return max(1, sum(there.count for there in self.of(job)))


def is_open(site: Site, job: Job) -> bool:
    """Whether a shared job with the needs of `job` could start there once a lane is free."""
    there = Job(site=site, party=SHARED_PARTY, **{name: getattr(job, name) for name in Job.NEEDS})
    return not (
        deferrals.why_closed(site, is_test=False)
        or admission.Bookings(site).why_deferred(admission.Need.of(there))
        or deferrals.why_too_few_nodes(there)
        # A live block's hours are already set aside.
        or (deferrals.why_too_few_hours(there) and not site.blocks.filter(state__in=Block.LIVE).exists())
    )
