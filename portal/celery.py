"""The Celery application: `celery -A portal.celery worker` and `... beat`."""

import os
import warnings
from typing import Any

from celery import Celery, Task
from celery.exceptions import SecurityWarning

from portal.serving import connections

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")

# The demo is often run as root for its lab, and this warning suggests an option that `serve` doesn't have.
warnings.filterwarnings("ignore", "You're running the worker with superuser privileges", SecurityWarning)


class ConnectedTask(Task):  # type: ignore[type-arg]
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.request.called_directly:  # Then it is part of its caller's transaction.
            return super().__call__(*args, **kwargs)
        with connections.borrowed():
            return self.run(*args, **kwargs)


app = Celery("gridchallenge", task_cls=ConnectedTask)
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()  # Threads other than this one would get an unconfigured app.
app.autodiscover_tasks()
app.autodiscover_tasks(["portal"])
