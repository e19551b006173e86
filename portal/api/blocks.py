from datetime import datetime

from django.http import HttpRequest
from ninja import Router, Schema

from accounts.permissions import person_of
from portal.api.bodies import Body, optional
from testbed.jobs import block_settings, usage
from testbed.views.access import managed_site

router = Router(tags=["sites"])


class BlockSettings(Schema):
    enabled: bool
    max_nodes: int
    node_granularity: int
    workers_per_node: int
    max_seconds: int
    low_overallocation: float
    high_overallocation: float
    overallocation_decay: float
    idle_seconds: int


class BlockSettingsChange(Body):
    enabled: bool = optional()
    max_nodes: int = optional()
    node_granularity: int = optional()
    workers_per_node: int = optional()
    max_seconds: int = optional()
    low_overallocation: float = optional()
    high_overallocation: float = optional()
    overallocation_decay: float = optional()
    idle_seconds: int = optional()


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


@router.patch("sites/{name}/blocks", response=BlockUsage)
def change_block_settings(request: HttpRequest, name: str, body: BlockSettingsChange) -> usage.Usage:
    site = managed_site(request, name)
    block_settings.change(site, person_of(request), **body.given())
    return usage.of(site)
