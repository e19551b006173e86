from django.apps import AppConfig
from django.db.models.signals import post_migrate


class AccountsConfig(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        from accounts import audit_guard, login_events  # noqa: F401

        post_migrate.connect(audit_guard.install, sender=self)
