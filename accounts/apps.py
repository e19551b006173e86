from django.apps import AppConfig
from django.db.models.signals import post_migrate


class AccountsConfig(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        from accounts.auth import login_events  # noqa: F401
        from accounts.core import audit_guard

        post_migrate.connect(audit_guard.install, sender=self)
