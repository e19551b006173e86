"""Points for a course's own gradebook.

Canvas and Moodle both erase a grade whose cell is empty, and leave alone whoever has no row. So a file has no
empty cell: someone with a grade that isn't known yet is left out, and named to the teacher.
"""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import NamedTuple

from django.utils import timezone

from accounts.core.exports import Table
from accounts.errors import Refused
from accounts.models import Event, Invitation, Registration, Role
from portal.contest.boards import standing
from portal.contest.formats import gradebooks
from portal.contest.formats.gradebooks import Assignment, Student
from portal.contest.formats.points import ZERO
from portal.contest.models import Problem, Rejudge, Submission
from portal.contest.rules import entrants, report_points
from portal.contest.rules.visibility import Audience


class Column(NamedTuple):
    name: str
    heading: str
    most: Decimal
    is_included: bool
    remark: str  # Why its points may yet change. It is included by default only if there is none.


class LeftOut(NamedTuple):
    name: str
    email: str
    why: str


@dataclasses.dataclass(frozen=True)
class Gradebook:
    system: str
    columns: list[Column]
    students: int
    left_out: list[LeftOut]
    table: Table
    has_budget: bool  # Of late days, which tie the problems' points together.


def of(organiser: Audience, system: str | None, problems: Collection[str] | None = None) -> Gradebook:
    """`problems` names the columns. By default they are those that are closed and marked."""
    system = system or _likely_system(organiser.event)
    if system not in gradebooks.SYSTEMS:
        raise Refused(f"Choose one of these systems: {', '.join(gradebooks.SYSTEMS)}.")
    lms, grader = gradebooks.SYSTEMS[system], _Grader(organiser)
    every = grader.standing.problems
    if unknown := set(problems or ()) - {each.name for each in every}:
        raise Refused(f"No problem with points is called {min(unknown)[:60]}.")
    remarks = {each: grader.remark(each) for each in every}
    chosen = [each for each in every if (not remarks[each] if problems is None else each.name in problems)]
    most = {each: grader.standing.tally.columns[each.name].terms.most for each in every}
    # Headings are chosen among all problems, so that each keeps its own whichever others are in the file.
    headings = gradebooks.headings_of({each.name: each.title for each in every})
    columns = [
        Column(each.name, heading, most[each], each in chosen, remarks[each])
        for each, heading in zip(every, headings, strict=True)
    ]

    members, left_out = _members(organiser)
    uses = Counter(pair for _, student in members for pair in enumerate(lms.ids(student)) if pair[1])
    grades = []
    for member, student in members:
        if not any(ids := lms.ids(student)):
            why = f"The roster gave no id that {lms.label} knows. Import {lms.label}'s own export."
        elif any(uses[pair] > 1 for pair in enumerate(ids)):
            why = "The roster gave someone else the same id."
        else:
            why = " ".join(grader.why_unknown(member.team_id, chosen))
        if why:
            left_out.append(LeftOut(student.name, student.email, why))
        else:
            grades.append((student, [grader.points(each, member.team_id) for each in chosen]))
    assignments = [Assignment(one.heading, one.most) for one in columns if one.is_included]
    table = Table(f"{organiser.event.slug}-{system}", *lms.sheet(assignments, grades))
    return Gradebook(system, columns, len(grades), sorted(left_out), table, bool(organiser.rules.late_days))


def _likely_system(event: Event) -> str:
    from_canvas = event.invitations.filter(lms_ids__has_any_keys=["canvas_id", "sis_user_id", "sis_login_id"])
    return "canvas" if from_canvas.exists() else "moodle"


def _members(organiser: Audience) -> tuple[list[tuple[Registration, Student]], list[LeftOut]]:
    """Those who are both on the roster and in the event, and those who are only one of the two."""
    listed = organiser.event.invitations.filter(role=Role.PARTICIPANT)
    invitations = list(listed.exclude(state=Invitation.State.WITHDRAWN))
    # An address alone is no match, since anyone can sign up with one that isn't theirs.
    accepted = {one.person_id: one for one in invitations if one.person_id}
    unconfirmed = {one.email for one in invitations if not one.person_id}
    members, left_out, named = [], [], set()
    for member in entrants.graded(organiser.event):
        person = member.person
        if found := accepted.get(person.pk):
            members.append(
                (member, Student(found.name or person.name, found.email, found.student_id, found.lms_ids))
            )
        elif person.email in unconfirmed:
            left_out.append(LeftOut(person.name, person.email, "They have yet to confirm their address."))
        else:
            left_out.append(LeftOut(person.name, person.email, "They are not on the roster."))
        named.add(found.email if found else person.email)
    absent = (one for one in invitations if one.email not in named)
    return members, left_out + [
        LeftOut(one.name, one.email, "They are on the roster, but not in the event.") for one in absent
    ]


class _Grader:
    def __init__(self, organiser: Audience) -> None:
        self.audience, self.deadlines = organiser, organiser.deadlines
        waiting = Submission.objects.filter(problem__event=organiser.event, verdict="")
        # Before the standing, so that an entry that is judged in between is missed by neither.
        self.waiting = set(waiting.order_by().values_list("problem", "team"))
        asked = report_points.of(organiser.problems())
        self.reports = {problem: reports for problem, reports in asked.items() if reports.worth}
        rejudges = Rejudge.objects.filter(problem__event=organiser.event, state=Rejudge.State.OPEN)
        self.rejudged = set(rejudges.values_list("problem", flat=True))
        self.standing = standing.of(organiser)

    def points(self, problem: Problem, team: int) -> Decimal:
        cell = self.standing.cell(problem, team)
        return cell.points if cell else ZERO

    def remark(self, problem: Problem) -> str:
        if self._is_open(problem, None):
            return "It still takes entries."
        if problem.pk in self.rejudged:
            return "It has a rejudge that is not applied."
        asked = self.reports.get(problem.pk)
        return "Its reports' marks are not released." if asked and not asked.is_released else ""

    def why_unknown(self, team: int, problems: list[Problem]) -> Iterator[str]:
        if team in self.standing.tally.disqualified:
            yield "Their team is disqualified."
            return
        for problem in problems:
            asked = self.reports.get(problem.pk)
            if (problem.pk, team) in self.waiting:
                yield f"An entry for “{problem}” has no verdict yet."
            elif asked and team in asked.teams and asked.teams[team].points is None:
                yield f"Their report on “{problem}” has no released mark."
            elif not self.points(problem, team) and self._is_open(problem, team):
                yield f"They have no points in “{problem}” yet, and still have time."

    def _is_open(self, problem: Problem, team: int | None) -> bool:
        """An extension can outlast the event."""
        if self.audience.rules.published_at or not problem.is_open:
            return False
        phases = self.deadlines.phases or [self.deadlines.first]
        return any(timezone.now() < self.deadlines.dates_in(each, problem, team).closes_at for each in phases)
