from datetime import datetime

from django.http import HttpRequest
from ninja import Query, Router, Schema

from accounts.permissions import person_of
from portal.api.bodies import Body, stated
from testbed.jobs import block_settings, usage
from testbed.views.access import managed_site

router = Router(tags=["sites"])


class BlockSettings(Schema):
    enabled: bool | None = None
    max_nodes: int | None = None
    node_granularity: int | None = None
    workers_per_node: int | None = None
    max_seconds: int | None = None
    low_overallocation: float | None = None
    high_overallocation: float | None = None
    overallocation_decay: float | None = None
    idle_seconds: int | None = None


class BlockSettingsChange(Body, BlockSettings):
    pass


class LiveBlock(Schema):
    id: int
    state: str
    native_id: str
    node_count: int
    wall_seconds: int
    started_at: datetime | None
    closing: bool
    registered: int
    idle: int
    busy: int
    runs: int
    message: str


class BlockUsage(Schema):
    registered: int
    idle: int
    busy: int
    waiting: int
    why_unused: str
    live: list[LiveBlock]
    settings: BlockSettings


@router.get("sites/{name}/blocks", response=BlockUsage)
def blocks(request: HttpRequest, name: str) -> usage.Usage:
    """The site's workers, its waiting runs, and the blocks that haven't ended."""
    return usage.of(managed_site(request, name))


@router.post("sites/{name}/blocks", response=BlockUsage)
def change_block_settings(
    request: HttpRequest,
    name: str,
    query: Query[BlockSettingsChange],
    body: BlockSettingsChange | None = None,
) -> usage.Usage:
    """A setting that is left out stays as it is."""
    site = managed_site(request, name)
    block_settings.change(site, person_of(request), **stated(query, body))
    return usage.of(site)
