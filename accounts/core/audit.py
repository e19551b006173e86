"""The log of who changed access, sites, rules or results."""

from accounts.models import AuditEntry, Event, Person


def record(
    actor: Person | None,
    action: str,
    detail: str = "",
    *,
    event: Event | None = None,
    person: Person | None = None,
) -> None:
    """Add an entry, in the caller's transaction.

    `action` is `subject.verb`, such as `site.added`. Name people through `actor` and `person`, never in
    `detail`, so that erasing someone needs no change to the log.
    """
    AuditEntry.objects.create(actor=actor, action=action, detail=detail, event=event, person=person)
