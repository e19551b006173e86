"""A site's blocks and their settings."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Router

from accounts.people.permissions import person_of
from portal.api.bodies import Body, fields_of
from portal.api.common import Output
from testbed.jobs.blocks import block_settings, usage
from testbed.sites.permissions import managed_site
from testbed.sites.settings_forms import BlockSettingsForm

router = Router(tags=["sites"])


@fields_of(BlockSettingsForm)
class BlockSettings(Output):
    pass


@fields_of(BlockSettingsForm, partial=True)
class BlockSettingsChange(Body):
    pass


class LiveBlock(Output):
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


class BlockUsage(Output):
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
