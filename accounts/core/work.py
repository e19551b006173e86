"""The work queue. It is in the database, and Celery's messages only wake a worker up sooner.

A `task` claims one row and gives it to a domain function. It is safe to lose, since `dispatch_due`
sends it again, and safe to run twice, since only one claim wins.
"""

import contextlib
import contextvars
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
from django.db.models import F, Min, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from accounts.core import concurrency
from accounts.models.work import Work

log = logging.getLogger(__name__)
W = TypeVar("W", bound=Work)

# A lease is short, and renewed while the work goes on, so that a killed worker's rows are soon free.
LEASE = timedelta(seconds=20)
RETRY_AFTER_CRASH = timedelta(seconds=30)
MESSAGE_LIFETIME_SECONDS = 30
BROKER_RETRY_SECONDS = 2
# The broker is first come, first served. So a backlog waits in the database, where urgent work can pass it.
MAX_MESSAGES = 20
MAX_DELIVERY_ATTEMPTS = 30  # With the back-off, these take about a day.

Message = tuple[str, tuple[Any, ...]]
_bulk_messages: contextvars.ContextVar[set[Message] | None] = contextvars.ContextVar("bulk", default=None)


@dataclasses.dataclass
class Lease(Generic[W]):
    row: W
    next_due: datetime | None = None

    def again_in(self, seconds: float) -> None:
        self.next_due = timezone.now() + timedelta(seconds=seconds)


def retry_delivery(lease: Lease[Any], error: Exception) -> None:
    """Record a failure in the row's `attempts` and `error`, and retry with exponential back-off."""
    row = lease.row
    row.attempts, row.error = row.attempts + 1, str(error)
    row.save(update_fields=["attempts", "error"])
    if row.attempts < MAX_DELIVERY_ATTEMPTS:
        lease.again_in(min(3600, 5 * 2**row.attempts))


def task(model: type[W], advance: Callable[[Lease[W]], object]) -> Callable[[int], None]:
    """Register the Celery task that does this kind of work."""

    def run(key: int) -> None:
        with claim(model, key) as lease:
            if lease:
                advance(lease)
        if lease and len(keys := _next_due(model)) >= _max_messages(model):
            send_task(model.task_name, keys[0])  # Beat alone would be slow to clear such a backlog.

    registered: Callable[[int], None] = shared_task(name=model.task_name)(run)
    return registered


def schedule_now(rows: QuerySet[W]) -> None:
    """Make these rows due now, and tell a worker once the transaction has committed."""
    keys = list(rows.values_list("pk", flat=True))
    rows.model._default_manager.filter(pk__in=keys).update(due_at=timezone.now(), requests=F("requests") + 1)
    for key in keys[: _max_messages(rows.model)]:
        send_task(rows.model.task_name, key)


def dispatch_due(model: type[W]) -> None:
    for key in _next_due(model):
        send_task(model.task_name, key)


def _next_due(model: type[W]) -> list[int]:
    keys = claimable(model).order_by(*model.queue_order).values_list("pk", flat=True)
    return list(keys[: _max_messages(model)])


def _max_messages(model: type[W]) -> int:
    return max(MAX_MESSAGES, concurrency.LIMITS[model.concurrency_group])


def dispatch_all_due() -> None:
    """Send a task for every row that is due. While none is, this is one query."""
    for index, earliest in _earliest_claims().all():
        if earliest and earliest <= timezone.now():
            dispatch_due(kinds()[index])


@functools.cache  # It runs every second, and building it costs several times as much as running it.
def _earliest_claims() -> QuerySet[Any, tuple[int, datetime | None]]:
    """For each kind of work, its index in `kinds()` and the earliest time at which a row can be claimed."""
    first, *others = (
        model._default_manager.filter(due_at__isnull=False)
        .order_by()
        .values(kind=Value(index))
        .annotate(earliest=Min(Coalesce("lease_until", "due_at")))
        .values_list("kind", "earliest")
        for index, model in enumerate(kinds())
    )
    return first.union(*others, all=True)


@contextlib.contextmanager
def claim(model: type[W], key: int) -> Iterator[Lease[W] | None]:
    """Yield a lease on the row, or None if it isn't due, is leased already, or no thread is free for it.

    Save the row with `update_fields`: other processes change its queue columns during the lease.
    """
    with (
        concurrency.thread_of(model.concurrency_group) as has_thread,
        _leased(model, key) if has_thread else contextlib.nullcontext() as lease,
    ):
        yield lease


def kinds() -> list[type[Work]]:
    return [model for model in apps.get_models() if issubclass(model, Work)]


@contextlib.contextmanager
def _leased(model: type[W], key: int) -> Iterator[Lease[W] | None]:
    holder = uuid.uuid4()
    won = claimable(model).filter(pk=key).update(lease_holder=holder, lease_until=timezone.now() + LEASE)
    leased = model._default_manager.filter(pk=key, lease_holder=holder)
    row = leased.first() if won else None
    if row is None:
        yield None
        return
    lease, requests_seen, finished = Lease(row), row.requests, threading.Event()
    threading.Thread(target=_renew, args=(leased, finished), daemon=True).start()
    try:
        yield lease
    except BaseException:
        lease.next_due = timezone.now() + RETRY_AFTER_CRASH
        raise
    finally:
        finished.set()
        free = {"lease_holder": None, "lease_until": None}
        is_unchanged = leased.filter(requests=requests_seen).update(due_at=lease.next_due, **free)
        if not is_unchanged and leased.update(**free):  # The row was scheduled again during the work.
            send_task(model.task_name, key)


def send_task(task_name: str, *args: Any) -> None:
    """Send a task by name after the commit. A broker that is down is no error."""
    if (sent := _bulk_messages.get()) is not None:
        if (task_name, args) in sent:
            return
        sent.add((task_name, args))
    transaction.on_commit(lambda: _broker.send(task_name, args))


@contextlib.contextmanager
def in_bulk() -> Iterator[None]:
    """Wrap a transaction that affects many people: duplicate tasks are sent once, and mail is bulk mail."""
    token = _bulk_messages.set(set())
    try:
        yield
    finally:
        _bulk_messages.reset(token)


def is_in_bulk() -> bool:
    return _bulk_messages.get() is not None


class _Broker:
    retry_at = 0.0

    def send(self, task_name: str, args: tuple[Any, ...]) -> None:
        if time.monotonic() < self.retry_at:
            return
        try:
            with current_app.producer_pool.acquire(block=True, timeout=2) as producer:
                if producer.connection:  # Left to itself, kombu would keep trying to connect.
                    producer.connection.ensure_connection(max_retries=0, timeout=2)
                current_app.send_task(task_name, args, expires=MESSAGE_LIFETIME_SECONDS, producer=producer)
        except Exception as error:
            # Without this pause, approving 80 people would wait for 80 time-outs.
            self.retry_at = time.monotonic() + BROKER_RETRY_SECONDS
            log.warning("The broker took no %s; the work stays due: %s", task_name, error)


_broker = _Broker()


def claimable(model: type[W]) -> QuerySet[W]:
    now = timezone.now()
    return model._default_manager.filter(Q(lease_until=None) | Q(lease_until__lt=now), due_at__lte=now)


def _renew(leased: QuerySet[W], finished: threading.Event) -> None:
    try:
        while not finished.wait(LEASE.total_seconds() / 4):
            with contextlib.suppress(DatabaseError):
                leased.update(lease_until=timezone.now() + LEASE)
    finally:
        connection.close()
