"""`demo --course`: a term in progress. Its past entries are dated back, but measured like anyone's."""

import io
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.core.files.uploadedfile import SimpleUploadedFile

from accounts.formats.roster.reader import read_roster
from accounts.models import Event, Person, Team
from accounts.people import rosters
from portal.contest.formats.lateness import Policy
from portal.contest.formats.points import Scheme
from portal.contest.formats.problems import packages
from portal.contest.free import marking, reports, rubrics
from portal.contest.judging import submissions
from portal.contest.models import Problem
from portal.contest.models.reports import Report
from portal.contest.organising import problems
from portal.contest.rules import extensions, points, schedule

NAME = "Demo Course"
DESCRIPTION = """\
A term of parallel programming, four weeks in. Each assignment has its own deadline and points.

This is a demonstration. Its sites are small Linux systems on the portal's own machine. The students called
*Sample* sent the programs that come with the problems. Their dates and report marks are made up, but their
times are measured.
"""
FURTHER_STUDENTS = {"failing": "Sample: failing", "absent": "Sample: not started"}
WRONG = b'#include <stdio.h>\nint main(void) { puts("0"); }\n'
REPORT = b"A sample report. It would say what was tried, and what was measured.\n"


class Assignment(NamedTuple):
    opens: int  # In days from now.
    due: int
    rules: list[dict[str, Any]]
    # Who sent which of the package's files, and on which day. Without a file, it is a wrong program.
    entries: tuple[tuple[str, str, float], ...] = ()


def _steps(measure: str, *steps: tuple[float, int]) -> dict[str, Any]:
    listed = [{"at": str(at), "points": earns} for at, earns in steps]
    return {"form": "thresholds", "measure": measure, "steps": listed}


RIGHT = {"form": "right", "points": 4}
TERM = {
    "objects": Assignment(
        -27,
        -14,
        [RIGHT, _steps("ratio", (5, 2), (2, 4), (1, 6))],
        (
            ("participant", "samples/plain.c", -15),
            ("sample-plain", "samples/plain.c", -16),
            ("sample-tuned", "samples/tuned.c", -20),
            ("sample-openmp", "samples/openmp.c", -12.5),
            ("sample-failing", "", -14.5),
        ),
    ),
    "matmul": Assignment(
        -14,
        -2,
        [{"form": "right", "per": "case", "points": 1}, _steps("score", (1, 2), (5, 6), (20, 11), (80, 16))],
        (
            ("participant", "samples/plain.c", -3),
            ("participant", "samples/tuned.c", -1.5),
            ("sample-tuned", "samples/tuned.c", -6),
        ),
    ),
    "gravity": Assignment(
        -3,
        7,
        [RIGHT, {"form": "proportional", "to": "best", "points": 6, "full_within": "1.2"}],
        (("sample-openmp", "samples/openmp.c", -1), ("sample-failing", "", -0.5)),
    ),
    "stations": Assignment(7, 21, [RIGHT, _steps("score", (10, 3), (100, 6))]),
}
LATE_DAYS = 5  # How long after each deadline entries are still taken.


def set_up(event: Event, teacher: Person) -> None:
    """Do what a teacher does before the term: the roster, and each problem's dates and points."""
    rows = ["Student,ID,SIS User ID,SIS Login ID,Section"]
    for number, member in enumerate(event.registrations.select_related("person").order_by("pk"), 1001):
        rows.append(f"{member.person.name},{number},S{number},{member.person.email},Demo")
    rosters.apply(event, read_roster("\n".join(rows).encode()).people, teacher)
    schedule.set_late_policy(event, Policy(days=1, percent=20), teacher)
    for name, assignment in TERM.items():
        problem = event.problems.filter(name=name).first()
        problem = problem or problems.add(event, packages.bundled()[name], teacher)
        opens_at, due_at = _day(event, assignment.opens), _day(event, assignment.due)
        late_until = due_at + timedelta(days=LATE_DAYS)
        schedule.set_dates(problem, teacher, opens_at=opens_at, due_at=due_at, late_until=late_until)
        points.change(problem, Scheme.read({"rules": assignment.rules}), teacher)
    for name in ("objects", "matmul"):
        instructions = "Say what you tried, and what you measured."
        reports.ask(event.problems.get(name=name), teacher, points=Decimal(5), instructions=instructions)
    team = Team.objects.get(event=event, registrations__person=_person("sample-plain"))
    extensions.grant(event.problems.get(name="matmul"), team, teacher, closes_at=_day(event, 3))


def hand_in(event: Event, teacher: Person) -> None:
    """Do what the students have done so far. Only the first problem's reports are marked."""
    for name, assignment in TERM.items():
        problem = event.problems.get(name=name)
        for student, file, day in assignment.entries:
            source = io.BytesIO(problem.package.files[file] if file else WRONG)
            file_name = file.rpartition("/")[2] or "wrong.c"
            submissions.receive(_person(student), problem, file_name, source, received_at=_day(event, day))
    first, second = (event.problems.get(name=name) for name in ("objects", "matmul"))
    for student, mark in (("participant", 7), ("sample-tuned", 9)):
        _report(second, student)
        marks = dict.fromkeys((criterion.pk for criterion in rubrics.of(event, first)), mark)
        marking.mark(_person("assistant"), _report(first, student), marks, "Sample feedback.")
    reports.release(first, teacher)


def _report(problem: Problem, student: str) -> Report:
    file, at = SimpleUploadedFile("report.txt", REPORT), _day(problem.event, TERM[problem.name].due - 1)
    return reports.hand_in(_person(student), problem, file, received_at=at)


def _person(login: str) -> Person:
    return Person.objects.get(email=f"{login}@example.org")


def _day(event: Event, days: float) -> datetime:
    return event.starts_at + timedelta(weeks=4, days=days)
