"""How this app tells the sites, which it knows nothing about, that access has changed."""

from django.db.models import F

from accounts.core import work
from accounts.models import Installation


def changed() -> None:
    """Call in the transaction that changes a registration, a credential or an access window."""
    Installation.get()
    Installation.objects.update(access_revision=F("access_revision") + 1)
    work.send_task("testbed.notice_access_changes")
