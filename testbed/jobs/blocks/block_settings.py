"""A site's settings for blocks, and their counterparts in a Swift catalogue."""

import contextlib
import dataclasses
import math

from django.core.exceptions import ValidationError
from django.db import transaction

from accounts.core import audit, work
from accounts.errors import Invalid, Refused
from accounts.models import Person
from testbed.formats.catalogue import CatalogueSite
from testbed.jobs.blocks.packing import Limits
from testbed.models import JobQueue, Site
from testbed.models.blocks import BlockSettings

# Our field, and the catalogue's field or its key in the globus namespace.
POOL_FIELDS = {
    "max_nodes": "max_nodes",
    "node_granularity": "node_granularity",
    "workers_per_node": "workers_per_node",
    "max_seconds": "max_time_seconds",
}
PROFILE_KEYS = {
    "low_overallocation": "lowOverallocation",
    "high_overallocation": "highOverallocation",
    "overallocation_decay": "overallocationDecayFactor",
}
FIELDS = ("enabled", *POOL_FIELDS, *PROFILE_KEYS, "idle_seconds")


def of(site: Site) -> BlockSettings:
    return BlockSettings.objects.filter(site=site).first() or _from_catalogue(site)


def limits(settings: BlockSettings) -> Limits:
    return Limits(**{field.name: getattr(settings, field.name) for field in dataclasses.fields(Limits)})


@transaction.atomic
def change(site: Site, actor: Person, **values: float) -> BlockSettings:
    settings = of(site)
    changed = {name: value for name, value in values.items() if getattr(settings, name) != value}
    for name, value in changed.items():
        setattr(settings, name, value)
    try:
        settings.clean_fields(exclude=["site"])
    except ValidationError as error:
        raise Invalid(" ".join(f"{name}: {said[0]}" for name, said in error.message_dict.items())) from error
    if endless := [name for name, value in changed.items() if not math.isfinite(value)]:
        raise Invalid(f"{endless[0]}: Over-allocation factors must be numbers.")
    if settings.node_granularity > settings.max_nodes:
        raise Refused(
            f"A block of at most {settings.max_nodes} nodes can't have {settings.node_granularity}."
        )
    if changed:
        settings.save()
        said = ", ".join(f"{name} = {value}" for name, value in changed.items())
        audit.record(actor, "site.blocks_changed", f"{site}: {said}")
        work.schedule_now(JobQueue.objects.filter(site=site))
    return settings


def exported(site: Site, pool: CatalogueSite, saved: BlockSettings | None) -> CatalogueSite:
    """The pool with what has been changed since it was imported."""
    imported = _from_catalogue(site)
    now = saved or imported
    edits = {name: getattr(now, name) for name in FIELDS if getattr(now, name) != getattr(imported, name)}
    pool = dataclasses.replace(
        pool, **{POOL_FIELDS[name]: edits[name] for name in POOL_FIELDS.keys() & edits}
    )
    if factors := {key: f"{edits[name]:.15g}" for name, key in PROFILE_KEYS.items() if name in edits}:
        replaced = {key.lower() for key in factors}
        kept = {
            key: text for key, text in pool.profiles.get("globus", {}).items() if key.lower() not in replaced
        }
        pool.profiles = pool.profiles | {"globus": kept | factors}
    return pool


def _from_catalogue(site: Site) -> BlockSettings:
    settings, pool = BlockSettings(site_id=site.pk), site.catalogue_settings
    globus = {key.lower(): text for key, text in pool.get("profiles", {}).get("globus", {}).items()}
    listed = {ours: pool.get(theirs) for ours, theirs in POOL_FIELDS.items()}
    listed |= {ours: globus.get(key.lower()) for ours, key in PROFILE_KEYS.items()}
    for name, value in listed.items():
        with contextlib.suppress(ValidationError):  # Missing or unusable, so the default stands.
            cleaned = BlockSettings._meta.get_field(name).clean(value, settings)  # type: ignore[union-attr]
            if math.isfinite(cleaned):
                setattr(settings, name, cleaned)
    if listed["max_nodes"] is None:
        settings.max_nodes = settings.node_granularity
    return settings
