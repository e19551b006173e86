from celery import shared_task

from accounts import work
from testbed.models import Provisioning
from testbed.provisioning import reconcile as reconciliation


def sweep() -> None:
    reconciliation.notice_access_changes()
    work.sweep(Provisioning)


@shared_task(name="testbed.notice_access_changes")
def notice_access_changes() -> None:
    reconciliation.notice_access_changes()


@shared_task(name=Provisioning.task_name)
def reconcile(key: int) -> None:
    with work.claim(Provisioning, key) as lease:
        if lease:
            reconciliation.run(lease)
