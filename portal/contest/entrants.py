"""Who may enter."""

from accounts.errors import Refused
from accounts.models import Event, Person, Team
from accounts.permissions import registration_of


def team_of(person: Person | None, event: Event) -> Team:
    """The team that `person` may submit for just now."""
    registration = registration_of(person, event)
    if registration is None:
        raise Refused(f"Register for {event} first.")
    if not registration.is_approved:
        raise Refused(f"You can't submit: your registration is {registration.get_state_display().lower()}.")
    if not event.has_started:
        raise Refused(f"{event} hasn't started yet.")
    if event.has_ended:
        raise Refused(f"{event} has ended.")
    return registration.team


def obstacle(person: Person | None, event: Event) -> str:
    """Why `person` can't submit, or nothing."""
    try:
        team_of(person, event)
    except Refused as refusal:
        return str(refusal)
    return ""
