"""Next steps about connecting sites and keeping them healthy."""

from collections.abc import Iterator

from django.db.models import QuerySet
from django.template.defaultfilters import pluralize
from django.urls import reverse

from accounts.models import Event, Person
from portal.workflows.next_steps.step import Step
from testbed.models import Site


def steps(person: Person, event: Event) -> Iterator[Step]:
    for site in _with_health(person.administered_sites.all()):
        if site.enabled and not site.host_key:
            if not person.is_organiser:  # Organisers get this step from the loop below.
                yield _connect(site)
            continue
        detail = site.health.why_closed or site.health.detail or site.health.label
        yield Step(
            f"Your site {site}",
            detail,
            site.get_absolute_url(),
            done=site.health.is_open and not site.health.reason,
        )
    if not person.is_organiser:
        return
    sites = _with_health(event.sites.filter(enabled=True))
    if not sites:
        yield Step("Add a site", "Entries are built and timed on a site.", reverse("site-new"))
    for site in sites:
        if not site.host_key:
            yield _connect(site)
        elif site.health.why_closed:
            yield Step(f"{site} takes no runs", site.health.why_closed, site.get_absolute_url())
        elif not site.health.takes_runs:
            yield Step(
                f"Look at {site}", site.health.detail or "It is being checked.", site.get_absolute_url()
            )
    if sites and all(site.health.is_open for site in sites):
        yield Step(
            "Sites", f"{len(sites)} site{pluralize(len(sites))}, all up.", reverse("site-overview"), done=True
        )


def _with_health(sites: QuerySet[Site]) -> list[Site]:
    return list(sites.select_related("health").prefetch_related("maintenance_windows"))


def _connect(site: Site) -> Step:
    detail = "Confirm its host key, let the portal in, and test the connection."
    return Step(f"Connect {site}", detail, reverse("site-connect", args=[site.name]))
