"""Next steps about running the portal itself."""

from collections.abc import Iterator

from django.conf import settings

from accounts.models import Event, Installation, Person
from portal.server.operations import backup_keys
from portal.workflows.next_steps.step import Step


def steps(person: Person, event: Event) -> Iterator[Step]:
    if not person.is_organiser:
        return
    if Installation.objects.exclude(work_stopped_at=None).exists():
        detail = "Entries and key changes wait. On the portal's machine, run gridchallenge doctor."
        yield Step("Get the background work running again", detail)
    if key := backup_keys.left_here(settings.DATA_DIR):
        yield Step("Keep the backups' key elsewhere", backup_keys.advice(key))
