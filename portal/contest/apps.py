from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class ContestConfig(AppConfig):
    name = "portal.contest"
    label = "contest"

    def ready(self) -> None:
        # Every process that loads Django sends tasks. Without our app, Celery would try its default broker.
        import portal.celery  # noqa: F401
        from portal.contest.boards import triggers

        pre_migrate.connect(triggers.remove, sender=self)
        post_migrate.connect(triggers.install, sender=self)
