"""The Celery application: `celery -A portal.celery worker` and `... beat`."""

import os
import warnings

from celery import Celery, beat
from celery.exceptions import SecurityWarning

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")

# The demo is often run as root for its lab, and this warning suggests an option that `serve` doesn't have.
warnings.filterwarnings("ignore", "You're running the worker with superuser privileges", SecurityWarning)


class Scheduler(beat.Scheduler):
    """Celery's own wakes 10 ms early for each task and spins until it is due, which is 1% of a CPU here."""

    def adjust(self, n: float, drift: float = 0) -> float:
        return n


app = Celery("gridchallenge")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()  # Otherwise other threads would get an unconfigured application.
app.autodiscover_tasks()
app.autodiscover_tasks(["portal"])
