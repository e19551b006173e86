"""A site's terms for interactive use."""

from django.db import transaction

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Person
from testbed.models import Provisioning, Site
from testbed.models.interactive import InteractivePolicy

Place = InteractivePolicy.Place


def of(site: Site) -> InteractivePolicy:
    """The site's policy, or an unsaved default if it has stated none."""
    stated: InteractivePolicy | None = getattr(site, "interactive_policy", None)
    if stated is None:
        return InteractivePolicy(site_id=site.pk, place=Place.FRONT_END if site.is_fork else Place.SCHEDULER)
    if stated.place == Place.SCHEDULER and site.is_fork:  # The site has since lost its scheduler.
        stated.place = Place.FRONT_END
    return stated


def process_cap_of(site: Site) -> int | None:
    return InteractivePolicy.objects.filter(site=site).values_list("process_cap", flat=True).first()


@transaction.atomic
def change(
    site: Site, actor: Person | None, *, place: str, minutes: int, process_cap: int | None = None
) -> None:
    """Store terms that InteractivePolicyForm has validated, unless the site can't meet them."""
    if place == Place.SCHEDULER and site.is_fork:
        raise Refused(f"{site} has no scheduler to go through.")
    if process_cap and site.is_judge_only:
        raise Refused(f"{site} has no agent to set a process cap.")
    cap_has_changed = process_cap != process_cap_of(site)
    if process_cap and cap_has_changed and (agents_policy := site.provisioning.policy):
        if not (highest := agents_policy.get("max_process_cap")):
            raise Refused(f"The agent on {site} sets no process cap until its policy has max_process_cap.")
        if process_cap > highest:
            raise Refused(f"The agent's policy on {site} allows a cap of up to {highest} processes.")
    values = {"place": place, "minutes": minutes, "process_cap": process_cap}
    site.interactive_policy, _ = InteractivePolicy.objects.update_or_create(site=site, defaults=values)
    audit.record(actor, "site.interactive_policy_changed", f"{site}: {site.interactive_policy}")
    if cap_has_changed and not site.is_judge_only:
        work.schedule_now(Provisioning.objects.filter(site=site))
