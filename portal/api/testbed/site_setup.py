"""Adding, connecting and changing sites."""

from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import File, Query, Router, UploadedFile

from accounts.core.exports import download
from accounts.formats.credentials import host_keys
from accounts.people.permissions import person_of
from portal.api.bodies import Body, fields_of, filled
from portal.api.common import ORGANISERS, Output, Page, at, paged, sends
from testbed.formats.catalogue import MAX_BYTES
from testbed.models import Site
from testbed.provisioning import agent_client
from testbed.sites import catalogues, editing, host_trust, preflight, removal
from testbed.sites.forms import AdministratorForm, SiteForm
from testbed.sites.permissions import managed_site

router = Router(tags=["site setup"])


class SiteAdministrator(Output):
    id: int
    name: str
    email: str


@fields_of(SiteForm)
class SiteRecord(Output):
    events: list[str]
    administrators: list[SiteAdministrator]
    health: str = at("health.state")
    maintenance_until: datetime | None = at("health.maintenance_until")

    @staticmethod
    def resolve_events(site: Site) -> list[str]:
        return [event.slug for event in site.events.all()]


class SiteList(Page):
    sites: list[SiteRecord]


@fields_of(SiteForm)
class NewSite(Body):
    pass


@fields_of(SiteForm, partial=True)
class SiteChange(Body):
    pass


@fields_of(AdministratorForm)
class NewAdministrator(Body):
    pass


class PreflightResult(Output):
    title: str
    state: str
    seen: str
    request: str


class HostKey(Output):
    type: str
    fingerprint: str
    is_authority: bool


class Connection(Output):
    """`host_key` and `jump_host_key` are the fingerprints of the first keys, and null until confirmed."""

    host_key: str | None
    jump_host_key: str | None
    changed_host_key: str | None
    host_keys: list[HostKey]
    jump_host_keys: list[HostKey]
    install_command: str
    judge_key_line: str
    jump_key_line: str
    preflight: list[PreflightResult]


class OfferedHostKey(Output):
    """`keys` has every key and certificate authority that was seen, starting with this key."""

    type: str
    fingerprint: str
    keys: list[HostKey]


class HostChoice(Body):
    jump: bool = False


class HostKeyConfirmation(Body):
    fingerprint: str
    jump: bool = False
    key: str = ""


class CataloguePool(Output):
    handle: str
    name: str = at("site.name")
    exists: bool
    notes: list[str]


class CatalogueImport(Output):
    pools: list[CataloguePool]
    warnings: list[str]
    added: list[str]


@router.get("sites", response=SiteList)
def list_managed_sites(request: HttpRequest, page: int = 1) -> dict[str, Any]:
    person = person_of(request)
    rows = Site.objects.managed_by(person)
    if not (person.is_organiser or rows.exists()):
        raise PermissionDenied("This is for organisers and the sites' administrators.")
    related = ("events", "administrators", "maintenance_windows")
    return paged("sites", rows.select_related("health").prefetch_related(*related), page)


@router.post("sites", response=SiteRecord, auth=ORGANISERS)
def add_site(request: HttpRequest, body: NewSite) -> Site:
    """By default it serves every event that hasn't ended. An empty `agent_user` makes it judge-only.

    With no `scheduler`, the site's first check finds it. Until then it is empty, and no job runs.
    """
    return _save(request, SiteForm(), body)


@router.get("sites/{name}", response=SiteRecord)
def get_site(request: HttpRequest, name: str) -> Site:
    return managed_site(request, name)


@router.patch("sites/{name}", response=SiteRecord)
def change_site(request: HttpRequest, name: str, body: SiteChange) -> Site:
    """Where the portal connects, as whom and for which events is for organisers to change."""
    form = SiteForm(instance=managed_site(request, name), as_organiser=person_of(request).is_organiser)
    return _save(request, form, body)


@router.delete("sites/{name}", response=SiteList, auth=ORGANISERS)
def remove_site(request: HttpRequest, name: str) -> dict[str, Any]:
    """Refused if results depend on it, or accounts or bookings would be left there. Lists the others."""
    removal.remove(managed_site(request, name), person_of(request))
    listed: dict[str, Any] = list_managed_sites(request)
    return listed


@router.post("sites/{name}/administrators", response=SiteRecord, auth=ORGANISERS)
def add_site_administrator(request: HttpRequest, name: str, body: NewAdministrator) -> Site:
    site = managed_site(request, name)
    editing.add_administrator(
        site, filled(AdministratorForm(), body).cleaned_data["email"], person_of(request)
    )
    return site


@router.delete("sites/{name}/administrators/{int:number}", response=SiteRecord, auth=ORGANISERS)
def remove_site_administrator(request: HttpRequest, name: str, number: int) -> Site:
    site = managed_site(request, name)
    editing.remove_administrator(site, get_object_or_404(site.administrators, pk=number), person_of(request))
    return site


@router.get("sites/{name}/connection", response=Connection)
def get_connection(request: HttpRequest, name: str) -> dict[str, Any]:
    """What to install on the site, and what the last test of the connection found."""
    return _connection(managed_site(request, name))


@router.post("sites/{name}/connection/test", response=Connection)
def test_connection(request: HttpRequest, name: str) -> dict[str, Any]:
    editing.test_connection(managed_site(request, name))
    return _connection(managed_site(request, name))


@router.post("sites/{name}/host-key/fetch", response=OfferedHostKey)
def fetch_host_key(request: HttpRequest, name: str, body: HostChoice | None = None) -> dict[str, Any]:
    """Compare each fingerprint with one from the site's administrator before you confirm it."""
    keys = host_trust.look(managed_site(request, name), jump=bool(body and body.jump))
    return {"type": keys[0].type, "fingerprint": keys[0].fingerprint, "keys": keys}


@router.put("sites/{name}/host-key", response=Connection)
def confirm_host_key(request: HttpRequest, name: str, body: HostKeyConfirmation) -> dict[str, Any]:
    """Also trust the key with this fingerprint: one that the host offers, or the known_hosts line `key`."""
    site = managed_site(request, name)
    host_trust.confirm_fingerprint(site, body.fingerprint, body.key, person_of(request), jump=body.jump)
    return _connection(site)


@router.delete("sites/{name}/host-key", response=Connection)
def remove_host_key(request: HttpRequest, name: str, fingerprint: str, jump: bool = False) -> dict[str, Any]:
    site = managed_site(request, name)
    host_trust.remove(site, fingerprint, person_of(request), jump=jump)
    return _connection(site)


@router.get("site-catalogue", auth=ORGANISERS, openapi_extra=sends("application/xml"))
def export_catalogue(request: HttpRequest) -> HttpResponseBase:
    return download("sites.xml", catalogues.export(Site.objects.all()), "application/xml")


@router.post("site-catalogue", response=CatalogueImport, auth=ORGANISERS)
def import_catalogue(
    request: HttpRequest,
    file: File[UploadedFile],
    pool: Query[list[str] | None] = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Read a sites.xml, and add each `pool` that is named as a disabled site. With none, it is a preview."""
    catalogue = catalogues.read(file.read(MAX_BYTES + 1), encoding)
    pools = catalogues.preview(catalogue)
    added = catalogues.add(catalogue, pool or (), person_of(request))
    return {"pools": pools, "warnings": catalogue.warnings, "added": [site.name for site in added]}


def _save(request: HttpRequest, form: SiteForm, body: Body) -> Site:
    site = filled(form, body, events="slug").store(person_of(request))
    return managed_site(request, site.name)


def _connection(site: Site) -> dict[str, Any]:
    keys = {name: getattr(site, name) for name in ("host_key", "jump_host_key", "changed_host_key")}
    return {name: host_keys.fingerprint(key) if key else None for name, key in keys.items()} | {
        "host_keys": [*map(host_trust.Key, host_keys.lines(site.host_key))],
        "jump_host_keys": [*map(host_trust.Key, host_keys.lines(site.jump_host_key))],
        "install_command": "" if site.is_judge_only else agent_client.install_command(site),
        "judge_key_line": agent_client.judge_key_line(site),
        "jump_key_line": agent_client.jump_key_line(site),
        "preflight": preflight.results(site.provisioning),
    }
