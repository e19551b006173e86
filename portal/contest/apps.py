from django.apps import AppConfig


class ContestConfig(AppConfig):
    name = "portal.contest"
    label = "contest"

    def ready(self) -> None:
        # Every process that loads Django sends tasks. Without our app, Celery would try its default broker.
        import portal.celery
        import portal.contest.revisions  # noqa: F401 (it listens for changes)
