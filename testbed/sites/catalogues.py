"""Sites from, and to, a Swift catalogue."""

import dataclasses
import itertools
from collections.abc import Collection, Iterable

from anyascii import anyascii
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.text import slugify

from accounts.models import Person
from testbed.formats.catalogue import (
    Catalogue,
    CatalogueError,
    CatalogueSite,
    read_catalogue,
    write_catalogue,
)
from testbed.jobs.blocks import block_settings
from testbed.models import Site
from testbed.models.blocks import BlockSettings
from testbed.sites import editing

MAX_NAME, MAX_SCHEDULER = 32, 16
MAX_SITES = 200
# A site's field, and the catalogue's.
FIELDS = {
    "host": "host",
    "port": "ssh_port",
    "work_dir": "work_folder",
    "queue": "queue",
    "project": "project",
    "slots": "slots",
}


@dataclasses.dataclass(frozen=True)
class Candidate:
    handle: str
    site: Site  # Not saved.
    exists: bool
    notes: list[str]


def read(data: bytes, encoding: str | None = None) -> Catalogue:
    catalogue = read_catalogue(data, encoding)
    if len(catalogue.sites) > MAX_SITES:
        raise CatalogueError(f"Import at most {MAX_SITES} sites at a time.")
    return catalogue


def preview(catalogue: Catalogue) -> list[Candidate]:
    existing = set(Site.objects.values_list("name", flat=True))
    names: set[str] = set()
    candidates = []
    for pool in catalogue.sites:
        stem = _name(pool.name)
        numbered = (f"{stem[: MAX_NAME - 4].rstrip('-')}-{number}" for number in itertools.count(2))
        name = next(name for name in itertools.chain([stem], numbered) if name not in names)
        names.add(name)
        candidates.append(_candidate(pool, name, exists=name in existing))
    return candidates


@transaction.atomic
def add(catalogue: Catalogue, handles: Collection[str], actor: Person) -> list[Site]:
    """Add the chosen pools as disabled, judge-only sites. A site that exists is never changed."""
    if unknown := set(handles) - {pool.name for pool in catalogue.sites}:
        raise CatalogueError(f"The catalogue has no pool called {min(unknown)}.")
    chosen = [one for one in preview(catalogue) if one.handle in handles and not one.exists]
    return [editing.save(one.site, actor, "from a catalogue") for one in chosen]


def export(listed: Iterable[Site]) -> bytes:
    saved = {each.site_id: each for each in BlockSettings.objects.all()}
    return write_catalogue(block_settings.exported(site, _pool(site), saved.get(site.pk)) for site in listed)


def _name(handle: str) -> str:
    name = slugify(anyascii(handle).replace("_", "-").replace(".", "-"))
    return (name if name[:1].isalpha() else f"site-{name}")[:MAX_NAME].rstrip("-")


def _candidate(pool: CatalogueSite, name: str, *, exists: bool) -> Candidate:
    scheduler = (pool.scheduler or "")[:MAX_SCHEDULER]
    site = Site(name=name, enabled=False, scheduler=scheduler, catalogue_settings=dataclasses.asdict(pool))
    notes = []
    for ours, theirs in FIELDS.items():
        if (value := getattr(pool, theirs)) is not None:
            try:
                Site._meta.get_field(ours).run_validators(value)  # type: ignore[union-attr]
            except ValidationError:
                notes.append(f"Its {theirs.replace('_', ' ')} can't be used here, and is left out.")
            else:
                setattr(site, ours, value)
    if scheduler and not site.adapter:
        notes.append(f"The portal has no adapter for {scheduler}, so no job can run there.")
    return Candidate(pool.name, site, exists, notes)


def _pool(site: Site) -> CatalogueSite:
    pool = CatalogueSite(**{"name": site.name} | site.catalogue_settings)
    if _name(pool.name) != site.name:
        pool.name = site.name
    pool.scheduler = site.scheduler or None
    for ours, theirs in FIELDS.items():
        value = getattr(site, ours)
        # A value that the catalogue left open isn't replaced by the portal's default.
        is_default = value == getattr(Site(), ours) and (site.catalogue_settings or ours == "port")
        if not (is_default and getattr(pool, theirs) is None):
            setattr(pool, theirs, value or None)
    return pool
