from celery import shared_task

from accounts import work
from testbed.models import KeyChange, Provisioning, Survey
from testbed.provisioning import reconcile as reconciliation
from testbed.provisioning import rotation
from testbed.provisioning import survey as surveying


def sweep() -> None:
    reconciliation.notice_access_changes()
    work.sweep(Provisioning)
    work.sweep(Survey)
    work.sweep(KeyChange)


@shared_task(name="testbed.notice_access_changes")
def notice_access_changes() -> None:
    reconciliation.notice_access_changes()


@shared_task(name=Provisioning.task_name)
def reconcile(key: int) -> None:
    with work.claim(Provisioning, key) as lease:
        if lease:
            reconciliation.run(lease)


@shared_task(name=Survey.task_name)
def survey(key: int) -> None:
    with work.claim(Survey, key) as lease:
        if lease:
            surveying.run(lease)


@shared_task(name=KeyChange.task_name)
def change_keys(key: int) -> None:
    with work.claim(KeyChange, key) as lease:
        if lease:
            rotation.advance(lease)
