from collections.abc import Iterator

from django.template.defaultfilters import pluralize
from django.urls import reverse

from accounts.models import Event, Person
from portal.next_steps.step import Step
from testbed.models import Site


def steps(person: Person, event: Event) -> Iterator[Step]:
    for site in person.administered_sites.select_related("health"):
        if site.enabled and not site.host_key:
            if not person.is_organiser:  # Who is told below.
                yield _connect(site)
            continue
        detail = site.health.detail or site.health.state.label
        yield Step(
            f"Your site {site}",
            str(detail),
            site.get_absolute_url(),
            done=site.health.takes_runs and not site.health.reason,
        )
    if not person.is_organiser:
        return
    sites = list(event.sites.filter(enabled=True).select_related("health"))
    if not sites:
        yield Step("Add a site", "Entries are built and timed on a site.", reverse("site-new"))
    for site in sites:
        if not site.host_key:
            yield _connect(site)
        elif not site.health.takes_runs:
            yield Step(
                f"Look at {site}", site.health.detail or "It is being checked.", site.get_absolute_url()
            )
    if sites and all(site.health.takes_runs for site in sites):
        yield Step(
            "Sites", f"{len(sites)} site{pluralize(len(sites))}, all up.", reverse("site-overview"), done=True
        )


def _connect(site: Site) -> Step:
    detail = "Confirm its host key, let the portal in, and test the connection."
    return Step(f"Connect {site}", detail, reverse("site-connect", args=[site.name]))
