import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from accounts.core import work
from accounts.models import OutgoingMail
from portal.celery import app
from tests.support.waiting import until

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def rows():
    OutgoingMail.objects.create(recipients=[], due_at=timezone.now())
    return OutgoingMail.objects.all()


def test_one_of_many_claims_wins(rows):
    key, everyone_has_tried = rows.get().pk, threading.Barrier(8)

    def try_to_claim(_):
        with work.claim(OutgoingMail, key) as lease:
            everyone_has_tried.wait(60)
        connection.close()
        return lease is not None

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(try_to_claim, range(8))) == 1


def test_finished_work_is_not_done_again(rows):
    with work.claim(OutgoingMail, rows.get().pk) as first:
        assert first
    with work.claim(OutgoingMail, rows.get().pk) as second:
        assert second is None


def test_a_request_during_the_work_is_kept(rows, sent_tasks):
    with work.claim(OutgoingMail, rows.get().pk) as lease:
        lease.again_in(3600)
        work.schedule_now(rows)
        sent_tasks.clear()
    assert rows.get().due_at <= timezone.now()
    assert sent_tasks == [(OutgoingMail.task_name, (rows.get().pk,))]


def test_a_crash_frees_the_row_for_later(rows):
    with pytest.raises(ZeroDivisionError), work.claim(OutgoingMail, rows.get().pk):
        raise ZeroDivisionError
    assert rows.get().lease_holder is None
    assert rows.get().due_at > timezone.now()


def test_the_sweep_finds_a_dead_workers_row_once_its_lease_ends(rows, sent_tasks):
    rows.update(lease_until=timezone.now() + timedelta(hours=1))
    work.dispatch_due(OutgoingMail)
    assert sent_tasks == []
    rows.update(lease_until=timezone.now() - timedelta(seconds=1))
    work.dispatch_due(OutgoingMail)
    assert sent_tasks == [(OutgoingMail.task_name, (rows.get().pk,))]


def test_long_work_renews_its_lease(rows, monkeypatch):
    monkeypatch.setattr(work, "LEASE", timedelta(seconds=0.2))
    with work.claim(OutgoingMail, rows.get().pk) as lease:
        assert until(lambda: rows.get().lease_until > lease.row.lease_until)


def test_a_holder_that_lost_its_lease_leaves_the_row_alone(rows):
    key = rows.get().pk
    slow = work.claim(OutgoingMail, key)
    slow.__enter__()
    rows.update(lease_until=timezone.now() - timedelta(seconds=1))
    with work.claim(OutgoingMail, key) as successor:
        slow.__exit__(None, None, None)
        assert rows.get().lease_holder == successor.row.lease_holder
        assert rows.get().due_at is not None


def test_nothing_is_sent_for_a_transaction_that_fails(rows, sent_tasks):
    with transaction.atomic():
        work.schedule_now(rows)
        transaction.set_rollback(True)
    assert sent_tasks == []


def test_a_broker_that_is_down_fails_no_request(rows, tmp_path, monkeypatch, caplog):
    dead = type(app)(broker=f"redis+socket://{tmp_path}/nobody.sock", set_as_current=False)
    monkeypatch.setattr(work, "current_app", dead)
    monkeypatch.setattr(work, "_broker", work._Broker())
    work.schedule_now(rows)
    assert rows.get().requests == 1
    assert "the work stays due" in caplog.text


def test_one_query_finds_whether_any_work_is_due(rows, sent_tasks, django_assert_num_queries):
    now = timezone.now()
    for idle in (
        {"due_at": None},
        {"due_at": now + work.LEASE},
        {"due_at": now, "lease_until": now + work.LEASE},
    ):
        rows.update(**idle)
        with django_assert_num_queries(1):
            work.dispatch_all_due()
    sent_tasks.clear()
    rows.update(lease_until=now - work.LEASE)
    work.dispatch_all_due()
    assert sent_tasks == [(OutgoingMail.task_name, (rows.get().pk,))]
