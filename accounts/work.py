"""The work queue. The database holds it; Celery messages only make it prompt.

A `task` claims one row and gives it to a domain function. It is safe to lose, since `sweep` sends it
again, and safe to run twice, since only one claim wins.
"""

import contextlib
import dataclasses
import functools
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from celery import current_app, shared_task
from django.apps import apps
from django.db import DatabaseError, connection, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from accounts import lanes
from accounts.models.work import Work

log = logging.getLogger(__name__)
W = TypeVar("W", bound=Work)

# Short, and renewed while the work goes on, so that a killed worker's rows are soon free.
LEASE = timedelta(seconds=20)
RETRY_AFTER_CRASH = timedelta(seconds=30)
MESSAGE_LIFETIME_SECONDS = 30
BROKER_REST_SECONDS = 2


@dataclasses.dataclass
class Lease(Generic[W]):
    row: W
    next_due: datetime | None = None

    def again_in(self, seconds: float) -> None:
        self.next_due = timezone.now() + timedelta(seconds=seconds)


def task(model: type[W], advance: Callable[[Lease[W]], object]) -> Callable[[int], None]:
    """Register the Celery task that does this kind of work."""

    def run(key: int) -> None:
        with claim(model, key) as lease:
            if lease:
                advance(lease)

    registered: Callable[[int], None] = shared_task(name=model.task_name)(run)
    return registered


def request(rows: QuerySet[W]) -> None:
    """Make these rows due now, and prompt a worker once the transaction has committed."""
    keys = list(rows.values_list("pk", flat=True))
    rows.model._default_manager.filter(pk__in=keys).update(due_at=timezone.now(), requests=F("requests") + 1)
    for key in keys:
        nudge(rows.model.task_name, key)


def sweep(model: type[W]) -> None:
    for key in claimable(model).order_by("due_at").values_list("pk", flat=True)[:100]:
        nudge(model.task_name, key)


def sweep_all() -> None:
    """`sweep` every kind of work. While none is due, this is one query."""
    with connection.cursor() as cursor:
        now = connection.ops.adapt_datetimefield_value(timezone.now())
        cursor.execute(_kinds_due_sql(), {"now": now})
        due = cursor.fetchall()
    for (index,) in due:
        sweep(kinds()[index])


@functools.cache
def _kinds_due_sql() -> str:
    """Written out, since building it through the ORM would cost twenty times as much as running it."""
    return " UNION ALL ".join(
        f"SELECT {index} WHERE EXISTS (SELECT 1 FROM {connection.ops.quote_name(model._meta.db_table)}"
        " WHERE due_at <= %(now)s AND (lease_until IS NULL OR lease_until < %(now)s))"
        for index, model in enumerate(kinds())
    )


@contextlib.contextmanager
def claim(model: type[W], key: int) -> Iterator[Lease[W] | None]:
    """Yield a lease on the row, or None if it isn't due, someone else has it or its lane is full.

    Save the row with `update_fields`: its queue columns change underneath the holder.
    """
    with (
        lanes.entered(model.task_name) as has_place,
        _leased(model, key) if has_place else contextlib.nullcontext() as lease,
    ):
        yield lease


def kinds() -> list[type[Work]]:
    return [model for model in apps.get_models() if issubclass(model, Work)]


@contextlib.contextmanager
def _leased(model: type[W], key: int) -> Iterator[Lease[W] | None]:
    holder = uuid.uuid4()
    won = claimable(model).filter(pk=key).update(lease_holder=holder, lease_until=timezone.now() + LEASE)
    held = model._default_manager.filter(pk=key, lease_holder=holder)
    row = held.first() if won else None
    if row is None:
        yield None
        return
    lease, requests_seen, finished = Lease(row), row.requests, threading.Event()
    threading.Thread(target=_renew, args=(held, finished), daemon=True).start()
    try:
        yield lease
    except BaseException:
        lease.next_due = timezone.now() + RETRY_AFTER_CRASH
        raise
    finally:
        finished.set()
        free = {"lease_holder": None, "lease_until": None}
        if not held.filter(requests=requests_seen).update(due_at=lease.next_due, **free):
            held.update(**free)
            nudge(model.task_name, key)


def nudge(task_name: str, *args: Any) -> None:
    """Send a task by name after the commit. A broker that is down is no error."""
    transaction.on_commit(lambda: _broker.send(task_name, args))


class _Broker:
    resting_until = 0.0

    def send(self, task_name: str, args: tuple[Any, ...]) -> None:
        if time.monotonic() < self.resting_until:
            return
        try:
            with current_app.producer_pool.acquire(block=True, timeout=2) as producer:
                if producer.connection:  # Left to itself, kombu would keep trying to connect.
                    producer.connection.ensure_connection(max_retries=0, timeout=2)
                current_app.send_task(task_name, args, expires=MESSAGE_LIFETIME_SECONDS, producer=producer)
        except Exception as error:
            # Without a rest, approving 80 people would wait for 80 time-outs.
            self.resting_until = time.monotonic() + BROKER_REST_SECONDS
            log.warning("The broker took no %s; the sweep will find the work: %s", task_name, error)


_broker = _Broker()


def claimable(model: type[W]) -> QuerySet[W]:
    now = timezone.now()
    return model._default_manager.filter(Q(lease_until=None) | Q(lease_until__lt=now), due_at__lte=now)


def _renew(held: QuerySet[W], finished: threading.Event) -> None:
    try:
        while not finished.wait(LEASE.total_seconds() / 4):
            with contextlib.suppress(DatabaseError):
                held.update(lease_until=timezone.now() + LEASE)
    finally:
        connection.close()
