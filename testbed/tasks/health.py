from celery import shared_task

from accounts import work
from testbed import ssh
from testbed.health import history, monitor, webhooks
from testbed.jobs import dispatch
from testbed.models import Health, JobQueue, Monitoring, WebhookMessage


def sweep() -> None:
    for model in (Health, JobQueue, WebhookMessage, Monitoring):
        work.sweep(model)
    ssh.close_idle()


@shared_task(name=Health.task_name)
def check_health(key: int) -> None:
    with work.claim(Health, key) as lease:
        if lease:
            monitor.check(lease)


@shared_task(name=JobQueue.task_name)
def advance_jobs(key: int) -> None:
    with work.claim(JobQueue, key) as lease:
        if lease:
            dispatch.advance(lease)


@shared_task(name=WebhookMessage.task_name)
def post_webhook(key: int) -> None:
    with work.claim(WebhookMessage, key) as lease:
        if lease:
            webhooks.deliver(lease)


@shared_task(name=Monitoring.task_name)
def prune_history(key: int) -> None:
    with work.claim(Monitoring, key) as lease:
        if lease:
            history.prune(lease)
