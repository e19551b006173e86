"""A site's blocks and workers, as they were at the last poll."""

import dataclasses

from django.db.models import Count, QuerySet

from testbed.jobs.blocks import block_settings, lifecycle
from testbed.models import Job, Site
from testbed.models.blocks import Block, BlockSettings


@dataclasses.dataclass(frozen=True)
class Usage:
    settings: BlockSettings
    why_unused: str
    live: list[Block]
    waiting: int  # How many jobs are queued.

    @property
    def registered(self) -> int:
        return sum(block.registered for block in self.live)

    @property
    def busy(self) -> int:
        return sum(block.busy for block in self.live)

    @property
    def idle(self) -> int:
        return self.registered - self.busy


def of(site: Site) -> Usage:
    settings = block_settings.of(site)
    return Usage(
        settings,
        lifecycle.why_unused(site, settings),
        list(newest_blocks(site).filter(state__in=Block.LIVE)),
        site.jobs.filter(state=Job.State.QUEUED).count(),
    )


def newest_blocks(site: Site) -> QuerySet[Block]:
    return site.blocks.annotate(runs=Count("jobs")).order_by("-pk")
