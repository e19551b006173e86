"""The Celery application: `celery -A portal.celery worker` and `... beat`."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")

app = Celery("gridchallenge")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()  # Threads other than this one would get an unconfigured app.
app.autodiscover_tasks()
app.autodiscover_tasks(["portal"])
