from celery import shared_task

from accounts import work
from testbed import ssh
from testbed.health import history, monitor, webhooks
from testbed.jobs import dispatch
from testbed.models import Health, JobQueue, KeyChange, Monitoring, Provisioning, Survey, WebhookMessage
from testbed.models.reservations import SiteCalendar
from testbed.models.spanning import SpanningRun
from testbed.provisioning import reconcile as reconciliation
from testbed.provisioning import rotation
from testbed.provisioning import survey as surveying
from testbed.reservations import scheduler
from testbed.spanning import coordination

CHORES = (reconciliation.notice_access_changes, ssh.close_idle)

check_health = work.task(Health, monitor.check)
post_webhook = work.task(WebhookMessage, webhooks.deliver)
prune_history = work.task(Monitoring, history.prune)
reconcile = work.task(Provisioning, reconciliation.run)
survey = work.task(Survey, surveying.run)
change_keys = work.task(KeyChange, rotation.advance)
advance_jobs = work.task(JobQueue, dispatch.advance)
reserve = work.task(SiteCalendar, scheduler.run)
advance_spanning_run = work.task(SpanningRun, coordination.advance)


@shared_task(name="testbed.notice_access_changes")
def notice_access_changes() -> None:
    reconciliation.notice_access_changes()
