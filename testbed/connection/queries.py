"""A site's budget of scheduler queries. Whatever asks its scheduler anything takes a turn here first.

Each query holds a place in the budget for a minute, so the limit is kept in every minute, not just on
average. Those who are refused wait in line, so that a frequent asker can't starve a rare one.
"""

import contextlib
import enum
import itertools
from collections.abc import Iterator

from django.db import transaction
from django.utils import timezone

from testbed.models import Job, Site
from testbed.models.blocks import Block
from testbed.models.monitoring import QueryBudget
from testbed.models.sites import MOST_QUERIES_PER_MINUTE

IDLE_PER_MINUTE = 2
HELD_SECONDS = 65  # Over a minute, since a query reaches the scheduler some seconds after its turn.
MAX_DEBT_SECONDS = 360  # A flood of cancellations must not blind the portal for longer.
PLACE_KEPT_SECONDS = 75  # In line, for one who doesn't ask again.
RETRY_SECONDS = 10  # For work that has nothing to do but wait for its turn.


class Purpose(enum.StrEnum):
    JOBS = "jobs"
    FINDING = "finding"  # Whether a submission that was cut short reached the scheduler.
    RELEASING = "releasing"  # Looking a block up, to cancel it.
    CLUSTER = "cluster"
    DAEMONS = "daemons"
    BOOKINGS = "bookings"
    ACCOUNTS = "accounts"
    USAGE = "usage"


# What is wanted all the time is spread out, to a share of the budget.
JOBS_SHARE = 1 / 2
IDLE_SHARES = {Purpose.CLUSTER: 1 / 2, Purpose.DAEMONS: 1 / 10}  # Of an idle site's, even while it is busy.


def take(site: Site, purpose: Purpose, cost: int, *, early: bool = False, urgent: bool = False) -> bool:
    """Spend `cost` queries if it is this purpose's turn. If not, the caller is to ask again soon.

    `early` doesn't wait for the purpose's usual interval. `urgent` also makes the site count as busy.
    """
    if not cost:
        return True
    limit = site.queries_per_minute if urgent or is_busy(site) else _idle_limit(site)
    interval = 0 if early or urgent else _interval(site, purpose, cost, limit)
    asked_at = QueryBudget.objects.filter(site=site).values_list("asked_at", flat=True).first() or {}
    if 0 <= _now() - asked_at.get(purpose, 0) < interval:  # Most polls end here, with no write.
        return False
    with _locked(site) as budget:
        ahead = list(itertools.takewhile(lambda waiter: waiter[0] != purpose, budget.line))
        taken = len(budget.held_until) + sum(waiter[1] for waiter in ahead)
        since = next((waiter[3] for waiter in budget.line if waiter[0] == purpose), _now())
        # Only charges that keep coming can stop every turn for this long. They must not blind the portal.
        is_overdue = not ahead and _now() - max([since, *budget.asked_at.values()]) > MAX_DEBT_SECONDS
        # What costs more than the whole limit goes alone, and holds the budget for longer.
        if taken and taken + cost > limit and not is_overdue:
            budget.line[len(ahead) : len(ahead) + 1] = [(purpose, cost, _now(), since)]
            return False
        del budget.line[len(ahead) : len(ahead) + 1]
        budget.asked_at[purpose] = _now()
        _hold(budget, cost, limit)
        return True


def charge(site: Site, cost: int) -> None:
    """Count queries that can't wait, such as a revocation's. Whatever can wait then makes up for them."""
    if cost:
        with _locked(site) as budget:
            _hold(budget, cost, site.queries_per_minute)


def is_busy(site: Site) -> bool:
    """Whether the site has work besides the portal's own test jobs, or is just being added."""
    has_jobs = site.jobs.filter(state__in=Job.ON_SITE, is_test=False).exists()
    return has_jobs or site.is_provisional or site.blocks.filter(state__in=Block.LIVE).exists()


def _idle_limit(site: Site) -> int:
    most = site.queries_per_minute
    return max(min(most, IDLE_PER_MINUTE), most * IDLE_PER_MINUTE // MOST_QUERIES_PER_MINUTE)


def _interval(site: Site, purpose: Purpose, cost: int, limit: int) -> float:
    if purpose in IDLE_SHARES:
        return 60 * cost / (IDLE_SHARES[purpose] * _idle_limit(site))
    return HELD_SECONDS * cost / (JOBS_SHARE * limit) if purpose is Purpose.JOBS else 0


def _hold(budget: QueryBudget, cost: int, limit: int) -> None:
    held, now = budget.held_until, _now()
    for _ in range(cost):
        free_at = held[-limit] if len(held) >= limit else now
        if (until := free_at + HELD_SECONDS) <= now + MAX_DEBT_SECONDS:
            held.append(until)
            held.sort()


@contextlib.contextmanager
def _locked(site: Site) -> Iterator[QueryBudget]:
    with transaction.atomic():
        budget, _ = QueryBudget.objects.select_for_update().get_or_create(site=site)
        now = _now()
        # The upper bound drops what was stored before the clock was set back.
        budget.held_until = [until for until in budget.held_until if 0 < until - now <= MAX_DEBT_SECONDS]
        budget.line = [waiter for waiter in budget.line if abs(now - waiter[2]) < PLACE_KEPT_SECONDS]
        yield budget
        budget.save()


def _now() -> float:
    return timezone.now().timestamp()
