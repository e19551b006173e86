"""What the jury's scores add up to, who may see that, and publishing it."""

import dataclasses
import enum
import math
from collections import defaultdict
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person
from portal.contest.formats import marks, ranking
from portal.contest.free import entries, jury, rubrics
from portal.contest.models import Criterion, FreeEntry, FreeRoutine, JuryScore, Mark
from portal.contest.rules import entrants
from portal.contest.rules.phases import format_time


class State(enum.StrEnum):
    COUNTS = "counts"
    MISSING = "missing"
    INCOMPLETE = "incomplete"  # The rubric has gained a criterion since.
    CONFLICT = "conflict"
    NOT_A_JUROR = "not_a_juror"


@dataclasses.dataclass(frozen=True)
class Sheet:
    """One juror's score sheet for one entry. It exists even before the juror has scored."""

    juror: Person
    state: State
    given: JuryScore | None
    points: list[int | None]  # In the rubric's order.
    score: Decimal | None
    is_outdated: bool  # The team changed the entry after this was given.

    @property
    def is_owed(self) -> bool:
        return self.state in (State.MISSING, State.INCOMPLETE)


@dataclasses.dataclass
class Row:
    entry: FreeEntry
    sheets: list[Sheet]
    score: Decimal | None
    means: list[Decimal]  # In the rubric's order.
    rank: int | None = None
    is_tied: bool = False

    @property
    def counted(self) -> list[JuryScore]:
        return [sheet.given for sheet in self.sheets if sheet.given and sheet.state == State.COUNTS]

    @property
    def owed(self) -> list[Person]:
        return [sheet.juror for sheet in self.sheets if sheet.is_owed]

    @property
    def feedback(self) -> list[str]:
        """Sorted by text, so that its order doesn't tell who wrote what."""
        return sorted(given.feedback for given in self.counted if given.feedback)


@dataclasses.dataclass(frozen=True)
class Results:
    routine: FreeRoutine
    criteria: list[Criterion]
    jurors: list[Person]
    rows: list[Row]  # Best first, then those with no score that counts.

    @property
    def ranked(self) -> list[Row]:
        return [row for row in self.rows if row.rank]

    def sheets_of(self, juror: Person) -> list[tuple[FreeEntry, Sheet]]:
        """In the entries' own order, which says nothing of other jurors' scores."""
        rows = sorted(self.rows, key=lambda row: row.entry.pk)
        return [(row.entry, sheet) for row in rows for sheet in row.sheets if sheet.juror == juror]

    def left_for(self, juror: Person) -> int:
        return 0 if self.routine.published_at else sum(sheet.is_owed for _, sheet in self.sheets_of(juror))

    def shows_scores_to(self, person: Person) -> bool:
        """An organiser who sits on the jury gives their own scores before they see the others'."""
        return person.is_organiser and not self.left_for(person)


def of(event: Event) -> Results:
    routine, criteria, conflicts = FreeRoutine.of(event), rubrics.of(event), jury.conflicts(event)
    weights = {criterion.pk: criterion.weight for criterion in criteria}
    jurors = list(event.jurors.order_by("name", "pk"))
    points: dict[int, dict[int, int]] = defaultdict(dict)
    for mark in Mark.objects.filter(criterion__event=event, criterion__problem=None):
        points[mark.score_id][mark.criterion_id] = mark.points
    scores: dict[int | None, dict[Person, JuryScore]] = defaultdict(dict)
    for each in JuryScore.objects.filter(entry__team__event=event).select_related("juror").order_by("pk"):
        scores[each.entry_id][each.juror] = each

    def sheet(entry: FreeEntry, juror: Person) -> Sheet:
        given = scores[entry.pk].get(juror)
        own = points[given.pk] if given else {}
        is_complete = bool(weights) and all(criterion in own for criterion in weights)
        if routine.published_at and given and given.is_published:
            state = State.COUNTS
        elif (juror.pk, entry.team_id) in conflicts:
            state = State.CONFLICT
        elif not is_complete and juror in jurors:
            state = State.INCOMPLETE if given else State.MISSING
        else:
            state = State.COUNTS if juror in jurors and not routine.published_at else State.NOT_A_JUROR
        score = marks.score([own], weights) if is_complete else None
        is_outdated = bool(given and not given.is_for(entry))
        return Sheet(juror, state, given, [own.get(key) for key in weights], score, is_outdated)

    rows = {}
    for entry in jury.entries_to_score(event):
        sheets = [sheet(entry, juror) for juror in dict.fromkeys([*jurors, *scores[entry.pk]])]
        row = rows[entry.pk] = Row(entry, sheets, None, [])
        if counted := [points[given.pk] for given in row.counted]:
            row.score = marks.score(counted, weights)
            row.means = [marks.score(counted, {key: 1}) for key in weights]
    # `by_time` ranks the lowest number first, so the scores are negated.
    places = ranking.by_time({key: -float(row.score) for key, row in rows.items() if row.score is not None})
    for place in places:
        rows[place.key].rank, rows[place.key].is_tied = place.rank, place.tied
    return Results(routine, criteria, jurors, sorted(rows.values(), key=lambda row: row.rank or math.inf))


def cautions(results: Results) -> list[str]:
    """What an organiser should know before publishing."""
    found, routine = [], results.routine
    if (deadline := routine.last_deadline) > timezone.now():
        found.append(
            f"Entries are open until {format_time(deadline, routine.event)}. Publishing closes them."
        )
    if owed := sum(len(row.owed) for row in results.rows):
        found.append(f"Scores still to come: {owed}.")
    if unranked := len(results.rows) - len(results.ranked):
        found.append(f"Entries with no score that counts, which would be left off the board: {unranked}.")
    sheets = (sheet for row in results.rows for sheet in row.sheets)
    if outdated := sum(sheet.is_outdated and sheet.state == State.COUNTS for sheet in sheets):
        found.append(f"Scores given before the entry last changed: {outdated}.")
    return found


@transaction.atomic
def publish(event: Event, actor: Person, *, despite_cautions: bool = False) -> None:
    routine = entries.lock_unpublished(event)
    results = of(event)
    if not results.ranked:
        raise Refused("No entry has a score that counts, so there is nothing to publish.")
    if not despite_cautions and (found := cautions(results)):
        raise Refused(" ".join([*found, "Tick “Publish anyway” to go ahead."]))
    counted = [given.pk for row in results.rows for given in row.counted]
    JuryScore.objects.filter(pk__in=counted).update(is_published=True)
    routine.published_at = timezone.now()
    routine.save(update_fields=["published_at"])
    audit.record(actor, "free_routine.published", f"{len(counted)} scores", event=event)
    text = "The board is under Free routine, and the jury's feedback is on your entry's page."
    entrants.notify(event, [row.entry.team_id for row in results.rows], "The free routine is published", text)


@transaction.atomic
def withdraw(event: Event, actor: Person) -> None:
    if FreeRoutine.objects.filter(event=event).exclude(published_at=None).update(published_at=None):
        JuryScore.objects.filter(entry__team__event=event).update(is_published=False)
        audit.record(actor, "free_routine.withdrawn", event=event)
