from typing import Any

from django.core.management.commands import flush

from accounts.core import audit_guard


class Command(flush.Command):
    """Django's `flush`, which tests use too. It empties every table, so the audit log's guard lets it by."""

    def handle(self, *args: Any, **options: Any) -> None:
        audit_guard.lift(options["database"])
        try:
            super().handle(**options)
        finally:
            audit_guard.install(options["database"])
