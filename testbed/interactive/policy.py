"""A site's terms for interactive use."""

from django.core.exceptions import ValidationError
from django.db import transaction

from accounts import audit, work
from accounts.errors import Invalid, Refused
from accounts.models import Person
from testbed.models import Provisioning, Site
from testbed.models.interactive import InteractivePolicy

Place = InteractivePolicy.Place


def of(site: Site) -> InteractivePolicy:
    """Unsaved, if the site has stated none."""
    stated: InteractivePolicy | None = getattr(site, "interactive_policy", None)
    if stated is None:
        return InteractivePolicy(site_id=site.pk, place=Place.FRONT_END if _forks(site) else Place.SCHEDULER)
    if stated.place == Place.SCHEDULER and _forks(site):  # The site has since lost its scheduler.
        stated.place = Place.FRONT_END
    return stated


def process_cap(site: Site) -> int | None:
    return InteractivePolicy.objects.filter(site=site).values_list("process_cap", flat=True).first()


@transaction.atomic
def change(site: Site, actor: Person | None, *, place: str, minutes: int, cap: int | None) -> None:
    wanted = InteractivePolicy(place=place, minutes=minutes, process_cap=cap)
    try:
        wanted.clean_fields(exclude=["site"])
    except ValidationError as error:
        faults = (f"{field}: {' '.join(said)}" for field, said in error.message_dict.items())
        raise Invalid(" ".join(faults)) from error
    if place == Place.SCHEDULER and _forks(site):
        raise Refused(f"{site} has no scheduler to go through.")
    if cap and site.is_judge_only:
        raise Refused(f"{site} has no agent to set a process cap.")
    cap_has_changed = cap != process_cap(site)
    if cap and cap_has_changed and (agents_policy := site.provisioning.policy):
        if not (highest := agents_policy.get("max_process_cap")):
            raise Refused(f"The agent on {site} sets no process cap until its policy has max_process_cap.")
        if cap > highest:
            raise Refused(f"The agent's policy on {site} allows a cap of up to {highest} processes.")
    values = {"place": place, "minutes": minutes, "process_cap": cap}
    site.interactive_policy, _ = InteractivePolicy.objects.update_or_create(site=site, defaults=values)
    audit.record(actor, "site.interactive_policy_changed", f"{site}: {wanted}")
    if cap_has_changed and not site.is_judge_only:
        work.request(Provisioning.objects.filter(site=site))


def _forks(site: Site) -> bool:
    return site.scheduler == Site.Scheduler.FORK
