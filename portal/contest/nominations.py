"""Which entry stands for a team, and which teams are in the final."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import F, OuterRef, Q, QuerySet, Subquery, Window
from django.db.models.functions import RowNumber

from accounts import audit
from accounts.errors import Refused
from accounts.models import Event, Person, Team
from portal.contest import entrants, guards
from portal.contest.models import Finalist, Phase, Problem, Runoff, Stage, Submission, Verdict


def one_per_team(entries: QuerySet[Submission], *, nominated: bool = False) -> QuerySet[Submission]:
    """Each team's fastest accepted entry, the earlier of equals. With `nominated`, its own choice wins."""
    order = [*(["-is_nominated"] if nominated else []), "seconds", "received_at", "pk"]
    accepted = entries.filter(verdict=Verdict.ACCEPTED, team__disqualification=None)
    numbered = accepted.annotate(position=Window(RowNumber(), partition_by=F("team"), order_by=order))
    firsts = numbered.filter(position=1).order_by().values("pk")
    return Submission.objects.filter(pk__in=firsts).order_by("received_at", "pk")


def fastest(entries: QuerySet[Submission], event: Event) -> QuerySet[Submission]:
    """The same as `one_per_team` for a whole board, by one look in an index for each team."""
    accepted = entries.filter(team=OuterRef("pk"), seconds__isnull=False)
    best = Subquery(accepted.order_by("seconds", "received_at", "pk").values("pk")[:1])
    teams = event.teams.filter(disqualification=None).annotate(best=best)
    return Submission.objects.filter(pk__in=teams.values("best")).order_by("received_at", "pk")


def field(problem: Problem, stage: str) -> QuerySet[Submission]:
    """The entries that a runoff would measure if it started now."""
    return one_per_team(_candidates(problem, stage), nominated=True)


def held(problem: Problem, stage: str) -> QuerySet[Submission]:
    """The entries that might be in that field, had a site's faults not left them without a verdict."""
    return _candidates(problem, stage).filter(verdict="", judging__held=True)


def is_outdated(runoff: Runoff) -> bool:
    """Whether an entry had no chance in it, as after a late extension, a release or a reinstatement.

    A changed nomination or a luckier rejudge is no reason: either would buy a team a second draw.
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
    return (
        missed.exclude(pk__in=had_chance.values("pk")).exists()
        or held(runoff.problem, runoff.stage).filter(received_at__gte=start).exists()
    )


def standing_entry(problem: Problem, team: Team) -> Submission | None:
    return one_per_team(problem.submissions.filter(team=team), nominated=True).defer("report").first()


def obstacle(problem: Problem) -> str:
    """Why nominations can't change now, or nothing."""
    if problem.runoffs.filter(state=Runoff.State.RUNNING).exists():
        return "The nominated entries are being measured, so nominations are closed."
    if problem.runoffs.filter(stage=Stage.FINAL, state=Runoff.State.DONE).exists():
        return "The final has been measured, so nominations are closed."
    return ""


@transaction.atomic
def nominate(person: Person, submission: Submission, *, chosen: bool = True) -> None:
    """Choose the team's entry, or with `chosen` false go back to whichever is its best."""
    problem = submission.problem
    if entrants.approved_team(person, problem.event) != submission.team:
        raise Refused("Only a team's members choose its entry.")
    guards.lock(problem)
    if reason := obstacle(problem):
        raise Refused(reason)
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
    guards.lock(problem)
    guards.require_unpublished(problem.event)
    if problem.runoffs.filter(state=Runoff.State.RUNNING).exists():
        raise Refused("A measurement is running. Wait for it, or cancel it.")
    promotion = problem.runoffs.filter(stage=Stage.PROMOTION, state=Runoff.State.DONE).first()
    if promotion is None:
        raise Refused("Measure the promotion first: live times are provisional.")
    if not problem.finalists.exists() and is_outdated(promotion):
        raise Refused("An entry has come that this promotion didn't measure. Measure it again.")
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
        f"Your team is a finalist in “{problem}”. Its best entry stands for it unless you nominate another."
    )
    entrants.tell(problem.event, added, "You are in the final", text)
    text = f"The organiser has changed the finalists of “{problem}”, and your team is not among them."
    entrants.tell(problem.event, dropped, "The finalists have changed", text)


def _candidates(problem: Problem, stage: str) -> QuerySet[Submission]:
    entries = problem.submissions.filter(
        team__disqualification=None, team__in=entrants.unerased(problem.event)
    )
    if stage == Stage.PROMOTION:
        return entries.exclude(phase=Phase.Kind.FINAL)
    if problem.finalists.exists():
        return entries.filter(team__in=problem.finalists.values("team"))
    return entries
