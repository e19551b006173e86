"""Which entry stands for a team, and which teams are in the final."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery, Window
from django.db.models.functions import RowNumber

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person, Team
from portal.contest.formats import ranking
from portal.contest.models import Finalist, Phase, Problem, Runoff, Stage, Submission
from portal.contest.rules import entrants, locks, phases
from portal.contest.rules.deadlines import Deadlines
from testbed.formats.job_results import Verdict


def on_time(problem: Problem) -> QuerySet[Submission]:
    """Only these are ranked, and only they can stand for a team."""
    return problem.submissions.filter(Deadlines(problem.event).on_time(problem))


def nominees(entries: QuerySet[Submission]) -> QuerySet[Submission]:
    """Each team's choice, or else its latest entry that is about as fast as its best, which may be luck."""
    accepted = entries.filter(verdict=Verdict.ACCEPTED, team__disqualification=None)
    ours = accepted.filter(problem=OuterRef("problem"), team=OuterRef("team"), seconds__isnull=False)
    best = Subquery(ours.order_by("seconds").values("seconds")[:1])
    eligible = accepted.filter(
        Q(is_nominated=True) | Q(seconds__lte=best * (1 + ranking.NOMINEE_PERCENT / 100))
    )
    order = ["-is_nominated", "-received_at", "-pk"]
    numbered = eligible.annotate(position=Window(RowNumber(), partition_by=F("team"), order_by=order))
    firsts = numbered.filter(position=1).order_by().values("pk")
    return Submission.objects.filter(pk__in=firsts).order_by("received_at", "pk")


def fastest(entries: QuerySet[Submission], event: Event) -> QuerySet[Submission]:
    """Each team's fastest entry, the earlier of equals, by one index lookup for each team."""
    accepted = entries.filter(team=OuterRef("pk"), seconds__isnull=False)
    best = Subquery(accepted.order_by("seconds", "received_at", "pk").values("pk")[:1])
    teams = event.teams.filter(disqualification=None).annotate(best=best)
    return Submission.objects.filter(pk__in=teams.values("best")).order_by("received_at", "pk")


def field(problem: Problem, stage: str) -> QuerySet[Submission]:
    """The entries that a runoff would measure if it started now."""
    return nominees(_candidates(problem, stage))


def held(problem: Problem, stage: str) -> QuerySet[Submission]:
    """The entries that a runoff might measure, had a site's faults not left them without a verdict."""
    return _candidates(problem, stage).filter(verdict="", judging__held=True)


def is_outdated(runoff: Runoff, besides: Collection[int] = ()) -> bool:
    """Whether an entry had no chance in the runoff, as after a late extension, a release or a reinstatement.

    A changed nomination or a luckier rejudge is no reason: either would get a team a second measurement.
    A change of dates that makes a nominee punctual or late is one. The teams in `besides` aren't looked at.
    """
    start, measured = runoff.started_at, runoff.entries.all()
    was_accepted = Q(judged_at__lt=start) | Q(
        received_at__lt=start,
        rejudged__rejudge__finished_at__gt=start,
        rejudged__replaced_report__verdict=Verdict.ACCEPTED.value,
    )
    had_chance = Submission.objects.filter(
        was_accepted, problem=runoff.problem, team__in=measured.values("submission__team")
    )
    missed = field(runoff.problem, runoff.stage).exclude(pk__in=measured.values("submission"))
    now_late = measured.exclude(submission__in=on_time(runoff.problem).values("pk"))
    if runoff.problem.has_deadline and now_late.exclude(submission__team__in=besides).exists():
        return True
    if (excused_at := runoff.problem.excused_at) and excused_at > start:
        had_chance = had_chance.filter(pk__in=measured.values("submission"))
    # A measured team has missed nothing by sending what is no faster, though that becomes its nominee.
    as_fast = had_chance.filter(team=OuterRef("team"), seconds__lte=OuterRef("seconds"))
    missed = missed.filter(Q(is_nominated=True) | ~Exists(as_fast))
    late = held(runoff.problem, runoff.stage).filter(received_at__gte=start)
    return any(
        entries.exclude(team__in=besides).exists()
        for entries in (missed.exclude(pk__in=had_chance.values("pk")), late)
    )


def overlooks_a_team(problem: Problem) -> bool:
    """Whether a team that isn't a finalist has an entry that had no chance in the promotion."""
    finalists = set(problem.finalists.values_list("team", flat=True))
    measured = problem.runoffs.filter(state__in=[Runoff.State.DONE, Runoff.State.REPLACED])
    promotion = measured.filter(stage=Stage.PROMOTION).first()
    return bool(finalists and promotion and is_outdated(promotion, besides=finalists))


def standing_entry(problem: Problem, team: Team) -> Submission | None:
    return nominees(on_time(problem).filter(team=team)).defer("report").first()


def why_closed(problem: Problem) -> str:
    """Why nominations can't change now, or nothing."""
    if problem.runoffs.filter(state=Runoff.State.RUNNING).exists():
        return "The nominated entries are being measured, so nominations are closed."
    if problem.runoffs.filter(stage=Stage.FINAL, state=Runoff.State.DONE).exists():
        return "The final has been measured, so nominations are closed."
    return ""


@transaction.atomic
def nominate(person: Person, submission: Submission, *, chosen: bool = True) -> None:
    """Choose the team's entry, or with `chosen` false go back to the one that stands by default."""
    problem = submission.problem
    if entrants.approved_team(person, problem.event) != submission.team:
        raise Refused("Only a team's members choose its entry.")
    locks.lock(problem)
    if why := why_closed(problem):
        raise Refused(why)
    if chosen and not on_time(problem).filter(pk=submission.pk).exists():
        raise Refused("A late entry isn't ranked, so it can't be nominated.")
    ours = problem.submissions.filter(team=submission.team)
    (ours if chosen else ours.filter(pk=submission.pk)).filter(is_nominated=True).update(is_nominated=False)
    if chosen and not ours.filter(pk=submission.pk, verdict=Verdict.ACCEPTED).update(is_nominated=True):
        raise Refused("Only an accepted entry can be nominated.")
    submission.is_nominated = chosen
    audit.record(
        person, "nomination.made" if chosen else "nomination.withdrawn", str(submission), event=problem.event
    )


@transaction.atomic
def promote(problem: Problem, teams: Collection[int], actor: Person) -> None:
    """Make exactly these teams the problem's finalists."""
    locks.lock(problem)
    locks.require_unpublished(problem.event)
    if problem.runoffs.filter(state=Runoff.State.RUNNING).exists():
        raise Refused("A measurement is running. Wait for it, or cancel it.")
    promotion = problem.runoffs.filter(stage=Stage.PROMOTION, state=Runoff.State.DONE).first()
    if promotion is None:
        raise Refused("Measure the promotion first: live times are provisional.")
    if not problem.finalists.exists() and is_outdated(promotion):
        raise Refused("An entry has come that this promotion didn't measure. Measure it again.")
    if not problem.finalists.exists() and promotion.was_disturbed:
        raise Refused("This promotion counts a disturbed round. Measure it again.")
    eligible = problem.event.teams.filter(pk__in=teams, disqualification=None)
    if not teams or eligible.count() != len(set(teams)):
        raise Refused("Choose at least one team, and none that is disqualified.")
    before = set(problem.finalists.values_list("team", flat=True))
    added, dropped = set(teams) - before, before - set(teams)
    if not (added or dropped):
        return
    problem.finalists.filter(team__in=dropped).delete()
    Finalist.objects.bulk_create(Finalist(problem=problem, team_id=key) for key in added)
    problem.runoffs.filter(stage=Stage.FINAL, state=Runoff.State.DONE).update(state=Runoff.State.REPLACED)
    if problem.event.phases.filter(kind=Phase.Kind.FINAL).exists():
        # A choice made for the promotion must not outlast a better entry from the final phase unnoticed.
        problem.submissions.filter(team__in=added, is_nominated=True).update(is_nominated=False)
    audit.record(actor, "finalists.chosen", f"{problem.name}: teams {sorted(teams)}", event=problem.event)
    text = (
        f"Your team is a finalist in “{problem}”. Its latest entry within {ranking.NOMINEE_PERCENT}% of its"
        " best stands for it, unless you nominate another."
    )
    entrants.notify(problem.event, added, "You are in the final", text)
    text = f"The organiser has changed the finalists of “{problem}”, and your team is not among them."
    entrants.notify(problem.event, dropped, "The finalists have changed", text)


def _candidates(problem: Problem, stage: str) -> QuerySet[Submission]:
    entries: QuerySet[Submission] = problem.submissions.all()
    if stage == Stage.PROMOTION:
        entries = phases.entries_in(problem, Phase.Kind.PRELIMINARY)
    elif problem.finalists.exists():
        entries = entries.filter(team__in=problem.finalists.values("team"))
    entries = entries.filter(Deadlines(problem.event).on_time(problem))
    return entries.filter(team__disqualification=None, team__in=entrants.teams_with_files(problem.event))
