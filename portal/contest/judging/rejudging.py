"""Judges a problem's entries again beside their results, shows what would change, and then applies it."""

import dataclasses

from django.db import transaction
from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Person, Team
from portal.contest.boards import nominations
from portal.contest.formats import ranking
from portal.contest.formats.scoring import Scoring
from portal.contest.judging import live_times, measuring
from portal.contest.models import Judging, Problem, Rejudge, RejudgedEntry, Runoff, Submission
from portal.contest.rules import entrants, locks, points
from testbed.jobs import lanes, support
from testbed.models import Job, Site

ERASED = "The board can't move: it has times of an erased team, which can't be measured again."


@dataclasses.dataclass(frozen=True)
class Change:
    """A team's place on the live board before and after. None means unranked."""

    team: Team
    old_rank: int | None
    new_rank: int | None
    old_seconds: float | None
    new_seconds: float | None
    old_scoring: Scoring
    new_scoring: Scoring
    is_waiting: bool  # Whether it has an entry that is still to be judged again.

    @property
    def old_score(self) -> float | None:
        return self.old_scoring.score(self.old_seconds)

    @property
    def new_score(self) -> float | None:
        return self.new_scoring.score(self.new_seconds)

    @property
    def label(self) -> str:
        if self.is_waiting and self.new_rank is None:
            return "Not judged yet"
        if self.old_rank == self.new_rank:
            return ""
        if self.old_rank is None or self.new_rank is None:
            return "Enters the board" if self.new_rank else "Leaves the board"
        return f"{'Up' if self.new_rank < self.old_rank else 'Down'} {abs(self.new_rank - self.old_rank)}"


@transaction.atomic
def begin(
    problem: Problem,
    actor: Person | None,
    *,
    package_file: str | None = None,
    site: Site | None = None,
    only: Submission | None = None,
) -> Rejudge:
    """Start judging every entry, or `only` one, again. Nothing changes until `apply`."""
    locks.lock(problem)
    locks.require_unpublished(problem.event)
    if problem.rejudges.filter(state=Rejudge.State.OPEN).exists():
        raise Refused(f"“{problem}” has an open rejudge. Apply or discard it first.")
    if only and (package_file or site):
        raise Refused("A change of place or package rejudges every entry.")
    points.require_fit(problem, package_file or problem.package_file)
    if (package_file or site) and (place := site or problem.site):
        shape = Problem(package_file=package_file or problem.package_file).package.job_shape
        support.require(place, shape, among=problem.event.sites.contactable().select_related("health"))
    entries = problem.submissions.filter(pk=only.pk) if only else problem.submissions.order_by("received_at")
    erased = entries.exclude(team__in=entrants.teams_with_files(problem.event))
    if only and erased.exists():
        raise Refused("This entry's files were erased with its team, so it keeps its result.")
    if (package_file or site) and erased.exclude(seconds=None).exists():
        raise Refused(ERASED)
    entries = entries.exclude(pk__in=erased)
    rejudge = problem.rejudges.create(only=only, package_file=package_file or problem.package_file, site=site)
    RejudgedEntry.objects.bulk_create(
        RejudgedEntry(rejudge=rejudge, submission_id=key) for key in entries.values_list("pk", flat=True)
    )
    _record(rejudge, actor, "begun")
    _start_more(rejudge)
    return rejudge


def include(submission: Submission) -> None:
    """An entry that arrives during a rejudge is judged both ways. Call this under the problem's lock."""
    if rejudge := submission.problem.rejudges.filter(state=Rejudge.State.OPEN, only=None).first():
        rejudge.entries.create(submission=submission)
        _start_more(rejudge)


def advance(lease: work.Lease[RejudgedEntry]) -> None:
    entry, rejudge = lease.row, lease.row.rejudge
    if rejudge.state != Rejudge.State.OPEN:
        return
    wanted = RejudgedEntry.objects.filter(pk=entry.pk, rejudge__state=Rejudge.State.OPEN)
    if not (entry.held or entry.verdict):
        if entry.run is None and (site := rejudge.site or measuring.choose_site(rejudge.problem)):
            package = Problem(package_file=rejudge.package_file).package
            measuring.start(wanted, site, package, [entry.submission], rounds=entry.round_count)
        if results := measuring.collect(lease):
            with transaction.atomic():
                locks.lock(rejudge.problem)
                fields, board = results[entry.submission_id], live_times.of_rejudge(rejudge, entry.submission)
                if wanted.exists() and live_times.admit(lease, fields, board):
                    wanted.update(**fields)
    if lease.next_due is None:
        with transaction.atomic():
            locks.lock(rejudge.problem)
            _start_more(rejudge)


def changes(rejudge: Rejudge) -> list[Change]:
    """The live board, unfrozen, as it is and as it would be with the results so far."""
    fresh = dict(_replacing(rejudge).values_list("submission", "seconds"))
    waiting = dict(
        rejudge.entries.filter(verdict="", held=False).values_list("submission", "submission__team")
    )
    if rejudge.changes_board:  # Their old times, from other cases or nodes, don't compare with the new ones.
        fresh |= dict.fromkeys(waiting)
    old: dict[int, float] = {}
    new: dict[int, float] = {}
    entries = nominations.on_time(rejudge.problem).filter(team__disqualification=None)
    for key, team, seconds in entries.values_list("pk", "team", "seconds"):
        for best, time in ((old, seconds), (new, fresh.get(key, seconds))):
            if time is not None:
                best[team] = min(time, best.get(team, time))
    was, now = ({place.key: place.rank for place in ranking.by_time(best)} for best in (old, new))
    teams = Team.objects.filter(event=rejudge.problem.event_id).in_bulk()
    problems = (rejudge.problem, Problem(package_file=rejudge.package_file))
    before, after = (Scoring.of(problem.package.manifest) for problem in problems)
    late = set(waiting.values())
    return [
        Change(teams[key], was.get(key), now.get(key), old.get(key), new.get(key), before, after, key in late)
        for key in now | was
    ]


def changed_verdicts(rejudge: Rejudge) -> QuerySet[RejudgedEntry]:
    judged = rejudge.entries.exclude(verdict="").exclude(submission__verdict="")
    return judged.exclude(verdict=F("submission__verdict"))


@transaction.atomic
def apply(
    rejudge: Rejudge, actor: Person, *, previewed: int | None = None, without_held: bool = False
) -> None:
    """Replace the results. `previewed` is how many entries the organiser's preview covered.

    With `without_held`, an entry that couldn't be judged again keeps its result, or is held if that
    came from another site or package.
    """
    problem = _lock_open(rejudge)
    locks.require_unpublished(problem.event)
    unjudged = rejudge.entries.filter(verdict="")
    if waiting := (unjudged.filter(held=False) if without_held else unjudged).count():
        raise Refused(f"Not every entry has its new result: {waiting} to go.")
    if previewed not in (None, rejudge.entries.count()):
        raise Refused("More entries have come since that preview. Look at this one, then apply it.")
    if problem.runoffs.filter(state=Runoff.State.RUNNING).exists():
        raise Refused("A promotion or final is being measured. Wait for it, or cancel it.")
    others = problem.submissions.exclude(seconds=None).exclude(pk=rejudge.only_id or 0)
    if rejudge.only and rejudge.changes_board and others.exists():
        raise Refused("It ran on other CPUs or compilers than the board's. Discard this, and try again.")
    erased = problem.submissions.exclude(team__in=entrants.teams_with_files(problem.event))
    if rejudge.changes_board and erased.exclude(seconds=None).exists():
        raise Refused(ERASED)
    affected = set(changed_verdicts(rejudge).values_list("submission__team", flat=True))
    replacing = _replacing(rejudge)
    measuring.cancel_runs(Judging.objects.filter(submission__in=replacing.values("submission")))
    # A few statements however many entries there are, since other writes wait for this transaction.
    old = Submission.objects.filter(pk=OuterRef("submission"))
    new = rejudge.entries.filter(submission=OuterRef("pk")).order_by()
    replacing.update(replaced_report=Subquery(old.order_by().values("report")))
    Submission.objects.filter(pk__in=replacing.values("submission")).update(
        **{name: Subquery(new.values(name)) for name in RejudgedEntry.FIELDS}
    )
    for entry in replacing.filter(verdict="").select_related("submission"):
        affected.add(entry.submission.team_id)
        Judging.objects.filter(submission=entry.submission).update(
            run=None,
            held=True,
            fault_message=entry.fault_message,
            fault_log=entry.fault_log,
            fault_kind=entry.fault_kind,
            first_seconds=None,
        )
    problem.submissions.filter(is_nominated=True, seconds=None).update(is_nominated=False)
    kept = {} if rejudge.changes_board else problem.platform
    Problem.objects.filter(pk=problem.pk).update(platform=kept | rejudge.platform)
    if rejudge.voids_runoffs:
        problem.runoffs.filter(state=Runoff.State.DONE).update(state=Runoff.State.REPLACED)
        problem.package_file, problem.site = rejudge.package_file, rejudge.site or problem.site
        problem.title = problem.package.title
        problem.save(update_fields=["package_file", "site", "title"])
    _close(rejudge, actor, Rejudge.State.APPLIED)
    text = f"“{problem}” was judged again, and the verdict on at least one of your entries has changed."
    entrants.notify(problem.event, affected, "A verdict has changed", text)


@transaction.atomic
def discard(rejudge: Rejudge, actor: Person) -> None:
    _lock_open(rejudge)
    measuring.cancel_runs(rejudge.entries.all())
    _close(rejudge, actor, Rejudge.State.DISCARDED)


@transaction.atomic
def retry(rejudge: Rejudge, actor: Person) -> None:
    _lock_open(rejudge)
    if rejudge.entries.filter(held=True).update(**measuring.FRESH_TRIES, is_started=False):
        _record(rejudge, actor, "retried")
        _start_more(rejudge)


def _replacing(rejudge: Rejudge) -> QuerySet[RejudgedEntry]:
    """The entries whose results would change if it were applied now."""
    judged = ~Q(verdict="")
    return rejudge.entries.filter(judged | Q(held=True) if rejudge.changes_board else judged)


def _start_more(rejudge: Rejudge) -> None:
    """Queue only as many runs as the site takes at once, so that new entries don't wait behind them all."""
    site = rejudge.site or rejudge.problem.site
    busy = rejudge.entries.filter(is_started=True, verdict="", held=False).count()
    room = max(0, _at_once(site, rejudge) - busy)
    keys = list(rejudge.entries.filter(is_started=False).values_list("pk", flat=True)[:room])
    RejudgedEntry.objects.filter(pk__in=keys).update(is_started=True)
    work.schedule_now(RejudgedEntry.objects.filter(pk__in=keys))


def _at_once(site: Site | None, rejudge: Rejudge) -> int:
    shape = Problem(package_file=rejudge.package_file).package.job_shape
    job = Job(job_type=shape.type, node_count=shape.nodes, gpus=shape.gpus)
    return max(site.slots, lanes.of(site, job).count) if site else 1


def _lock_open(rejudge: Rejudge) -> Problem:
    locks.lock(rejudge.problem)
    rejudge.refresh_from_db(fields=["state", "platform"])
    rejudge.problem.refresh_from_db(fields=["platform"])
    if rejudge.state != Rejudge.State.OPEN:
        raise Refused(f"This rejudge is already {rejudge.state}.")
    return rejudge.problem


def _close(rejudge: Rejudge, actor: Person, state: Rejudge.State) -> None:
    rejudge.state, rejudge.finished_at = state, timezone.now()
    rejudge.save(update_fields=["state", "finished_at"])
    _record(rejudge, actor, state.value)


def _record(rejudge: Rejudge, actor: Person | None, verb: str) -> None:
    problem = rejudge.problem
    scope = f"{rejudge.only or 'all entries'} on {rejudge.site or problem.site or 'any site'}"
    detail = f"{problem.name}: {scope}, package file {rejudge.package_file}"
    audit.record(actor, f"rejudge.{verb}", detail, event=problem.event)
