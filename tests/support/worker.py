"""Does the worker's job in the test's own thread, so that a test decides when time passes."""

from django.utils import timezone

from accounts.core import work
from portal import tasks
from portal.celery import app
from tests.support.waiting import until


def run_due(sent):
    """Dispatch what is due, then run the tasks that were sent, and those that they send in turn."""
    tasks.run_periodic_tasks()
    while sent:
        name, args = sent.pop(0)
        app.tasks[name].run(*args)


def hurry():
    """Make everything that is scheduled for later due now."""
    for model in work.kinds():
        model.objects.exclude(due_at=None).update(due_at=timezone.now())


class Worker:
    def __init__(self, sent):
        self.sent = sent

    def run(self):
        run_due(self.sent)

    def run_everything(self):
        hurry()
        self.run()

    def run_until(self, condition, seconds=300):
        return until(lambda: self.run() or condition(), seconds, what=condition.__code__)
