import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core import mail as delivered
from django.db import connection

from accounts.core import access, bulk, mail, work
from accounts.models import OutgoingMail
from portal.celery import app

pytestmark = pytest.mark.django_db(transaction=True)
CROWD = [f"p{number}@example.org" for number in range(100)]


def test_another_write_gets_in_before_bulk_work_ends():
    started, written, saw_it = threading.Event(), threading.Event(), []

    def save(turn):
        access.changed()
        started.set()
        saw_it.extend(written.wait(0.05) for _ in turn)

    def write():
        started.wait(60)
        access.changed()
        written.set()
        connection.close()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(write)
        bulk.in_batches(range(200), save)
    assert (len(saw_it), saw_it[-1]) == (200, True)


def test_a_crash_keeps_earlier_turns_and_nothing_of_its_own(monkeypatch):
    monkeypatch.setattr(bulk, "BATCH_SECONDS", 0)

    def save(turn):
        for number in turn:
            mail.send([f"p{number}@example.org"], "Hello", "")
            1 / number

    with pytest.raises(ZeroDivisionError):
        bulk.in_batches([2, 1, 0, 3], save)
    assert sorted(row.recipients[0] for row in OutgoingMail.objects.all()) == CROWD[1:3]
    assert not work.is_in_bulk()


def one_at_a_time(turn):
    for address in turn:
        mail.send([address], "For all", "")
        access.changed()


@pytest.mark.parametrize(
    "send", [lambda: mail.send(CROWD, "For all", ""), lambda: bulk.in_batches(CROWD, one_at_a_time)]
)
def test_mail_to_a_crowd_floods_no_broker_and_lets_other_mail_pass(send, worker, settings, monkeypatch):
    settings.MAIL_DELIVERY_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
    monkeypatch.setattr(bulk, "BATCH_SECONDS", 600)
    send()
    assert len(worker.sent) <= 1
    mail.send(["urgent@example.org"], "Reset your password", "")
    worker.sent.clear()  # Even if its own prompt is lost.
    work.dispatch_all_due()
    assert len(worker.sent) <= work.MAX_MESSAGES + len(work.kinds())
    while worker.sent:
        name, args = worker.sent.pop(0)
        app.tasks[name].run(*args)
    assert len(delivered.outbox) > len(CROWD) - work.MAX_MESSAGES  # The backlog needed no further sweep.
    worker.run()
    first, *rest = (message.to[0] for message in delivered.outbox)
    assert (first, sorted(rest)) == ("urgent@example.org", sorted(CROWD))
