from celery import shared_task

from accounts.core import work
from testbed import ssh
from testbed.bookings import scheduler
from testbed.health import history, monitor, webhooks
from testbed.health.discovery import steps as discovering
from testbed.jobs import coordination, dispatch
from testbed.models import (
    Discovery,
    Health,
    JobQueue,
    KeyChange,
    Monitoring,
    Provisioning,
    Run,
    Survey,
    WebhookMessage,
)
from testbed.models.bookings import SiteCalendar
from testbed.provisioning import reconcile as reconciliation
from testbed.sites import rotation
from testbed.sites import survey as surveying

PERIODIC_TASKS = (reconciliation.notice_access_changes, ssh.close_idle)

check_health = work.task(Health, monitor.check)
discover = work.task(Discovery, discovering.advance)
post_webhook = work.task(WebhookMessage, webhooks.deliver)
prune_history = work.task(Monitoring, history.prune)
reconcile = work.task(Provisioning, reconciliation.run)
survey = work.task(Survey, surveying.run)
change_keys = work.task(KeyChange, rotation.advance)
advance_jobs = work.task(JobQueue, dispatch.advance)
reserve = work.task(SiteCalendar, scheduler.run)
coordinate_run = work.task(Run, coordination.advance)


@shared_task(name="testbed.notice_access_changes")
def notice_access_changes() -> None:
    reconciliation.notice_access_changes()
