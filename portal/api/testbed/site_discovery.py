"""The settings that the portal finds for a site, and proposes."""

from typing import Any

from django.http import HttpRequest
from ninja import Router

from accounts.people.permissions import person_of
from portal.api.bodies import Body, fields_of, filled
from portal.api.common import Output
from portal.api.testbed.site_setup import PreflightResult
from testbed.health.discovery import decisions, proposal
from testbed.health.discovery.forms import ChoiceForm
from testbed.sites.permissions import managed_site

router = Router(tags=["site setup"])


class SiteDiscovery(Output):
    """`state` is none, waiting, looking, examining, trying, blocked, needs_choice, proposed or in_use.

    `additions` are the lines that confirming adds to `settings`. `options` has, for each choice, the values
    that it takes and their labels. `digest` is empty while there is nothing to confirm.
    """

    state: str
    message: str
    digest: str
    settings: dict[str, str]
    additions: dict[str, list[str]]
    options: dict[str, dict[str, str]]
    sandbox: str
    results: list[PreflightResult]


@fields_of(ChoiceForm, partial=True)
class DiscoveryChoice(Body):
    pass


class DiscoveryConfirmation(Body):
    digest: str
    with_additions: bool = True


@router.get("sites/{name}/discovery", response=SiteDiscovery)
def get_discovery(request: HttpRequest, name: str) -> dict[str, Any]:
    """It starts by itself on a site that is added with no `scheduler`, once the portal can log in."""
    return _discovery(request, name)


@router.post("sites/{name}/discovery", response=SiteDiscovery)
def look_at_site(request: HttpRequest, name: str) -> dict[str, Any]:
    """List the site's queues, accounts and modules afresh. This changes no setting of a site in use."""
    decisions.look_again(managed_site(request, name))
    return _discovery(request, name)


@router.patch("sites/{name}/discovery", response=SiteDiscovery)
def try_site_settings(request: HttpRequest, name: str, body: DiscoveryChoice) -> dict[str, Any]:
    """Try other `options` in a job. Entries then wait until any change is confirmed."""
    site = managed_site(request, name)
    decisions.choose(
        site, filled(ChoiceForm(site, decisions.findings(site)), body).choice(), person_of(request)
    )
    return _discovery(request, name)


@router.post("sites/{name}/discovery/confirm", response=SiteDiscovery)
def confirm_site_settings(request: HttpRequest, name: str, body: DiscoveryConfirmation) -> dict[str, Any]:
    """Refused if the proposal no longer has this `digest`. Declined additions aren't offered again."""
    site = managed_site(request, name)
    decisions.confirm(site, person_of(request), body.digest, with_additions=body.with_additions)
    return _discovery(request, name)


def _discovery(request: HttpRequest, name: str) -> dict[str, Any]:
    site = managed_site(request, name)
    found = proposal.of(site)
    return vars(found) | {"options": found.form.options, "sandbox": proposal.sandbox_in_use(site)}
