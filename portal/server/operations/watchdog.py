"""Tells the organisers when background work stops, and when it is back.

Each web process checks the heartbeat and delivers the alert itself, since no worker is running to do that.
"""

import logging
import time

from django.db import connection, transaction
from django.utils import timezone

from accounts.core import mail, work
from accounts.models import Installation, OutgoingMail
from accounts.people import roles
from portal.server.operations import heartbeat
from testbed.health import webhooks
from testbed.models import Monitoring, WebhookMessage

log = logging.getLogger(__name__)

CHECK_SECONDS = 5
# The wait after the heartbeat has gone stale. It gives a worker time to start, or a laptop to wake.
GRACE_SECONDS = 30
STOPPED = (
    "No entry is being judged, and no key change or suspension reaches a site. Entries are still taken, and "
    "none is lost.\n\n"
    "On the portal's machine, run gridchallenge doctor, and read the logs of the worker and beat."
)


class Watchdog:
    def __init__(self) -> None:
        self.missed_since: float | None = None
        self.may_have_alerted = True  # While this is false, a healthy portal makes no query.

    def check(self) -> None:
        if heartbeat.is_recent():
            self.missed_since = None
            if self.may_have_alerted:
                _record_recovery()
                self.may_have_alerted = False
            return
        self.may_have_alerted = True
        if self.missed_since is None:
            self.missed_since = time.monotonic()
        if time.monotonic() - self.missed_since >= GRACE_SECONDS:
            _record_stop()
            _deliver_urgent_messages()

    def run(self) -> None:
        while True:
            time.sleep(CHECK_SECONDS)
            try:
                self.check()
            except Exception:
                log.exception("Watching the background work failed")
                time.sleep(60)
            finally:
                connection.close()


def _record_stop() -> None:
    if Installation.get().work_stopped_at is None:
        with transaction.atomic():
            if Installation.objects.filter(work_stopped_at=None).update(work_stopped_at=timezone.now()):
                log.error("Background work has stopped. Run gridchallenge doctor.")
                _alert("The portal's background work has stopped", STOPPED)


def _record_recovery() -> None:
    stopped = Installation.objects.exclude(work_stopped_at=None)
    if stopped.exists():
        with transaction.atomic():
            if stopped.update(work_stopped_at=None):
                _alert("The portal's background work is running again", "What had to wait is being done now.")


def _alert(subject: str, news: str) -> None:
    body = f"{news}\n\nSeen at {timezone.now():%H:%M:%S UTC on %d %b %Y}.\n{mail.link('/')}\n"
    mail.send(roles.organisers().values_list("email", flat=True), subject, body)
    if Monitoring.get().webhook:
        webhooks.enqueue(None, f"{subject}.\n\n{body}")


def _deliver_urgent_messages() -> None:
    """Deliver the alert, and any other message that isn't bulk mail, such as a password reset link."""
    for key in list(work.claimable(OutgoingMail).filter(is_bulk=False).values_list("pk", flat=True)):
        with work.claim(OutgoingMail, key) as lease:
            if lease:
                mail.deliver(lease)
    for key in list(work.claimable(WebhookMessage).order_by("pk").values_list("pk", flat=True)):
        with work.claim(WebhookMessage, key) as webhook_lease:
            if webhook_lease:
                webhooks.deliver(webhook_lease)
