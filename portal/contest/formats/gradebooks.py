"""The tables that Canvas's and Moodle's gradebooks import. docs/reference/standing.md has their rules."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

MOODLE_MOST = 100  # It refuses a higher grade, unless its administrator allows that.
_CANVAS_IDS = ("Student", "ID", "SIS User ID", "SIS Login ID", "Section")
_MOODLE_IDS = ("Full name", "ID number", "Email address")
_RESERVED = (*_CANVAS_IDS, *_MOODLE_IDS, "LastName", "FirstName", "Integration ID", "Root Account")
# Canvas takes a closing "(12)" for an assignment's id, and skips a heading that has the name of a total.
_MISREAD = re.compile(r"\s\(\d+\)$|(?:Current|Final|Override) (?:Score|Points|Grade|Status)|^[-+=@]")


class Student(NamedTuple):
    """As the roster gave them. What people type about themselves could name someone else."""

    name: str
    email: str
    student_id: str
    lms_ids: Mapping[str, str]


class Assignment(NamedTuple):
    heading: str
    most: Decimal


Grades = Sequence[tuple[Student, Sequence[Decimal]]]
Sheet = tuple[list[str], list[list[object]]]  # Headings and rows.


class System(NamedTuple):
    label: str
    ids: Callable[[Student], Sequence[str]]  # What it finds a student by. Any may be empty.
    sheet: Callable[[Sequence[Assignment], Grades], Sheet]


def headings_of(titles: Mapping[str, str]) -> list[str]:
    """Takes problems' titles by name. Where a title would be misread or confused, the name stands for it."""
    taken = Counter([*_RESERVED, *(text for pair in titles.items() for text in set(pair))])
    return [name if taken[title] > 1 or _MISREAD.search(title) else title for name, title in titles.items()]


def _canvas_ids(student: Student) -> list[str]:
    ids = student.lms_ids
    own = [ids.get(name, "") for name in ("canvas_id", "sis_user_id", "sis_login_id")]
    return own if any(own) else ["", student.student_id, ""]


def _canvas(assignments: Sequence[Assignment], grades: Grades) -> Sheet:
    rows: list[list[object]] = [["Points Possible", "", "", "", "", *(one.most for one in assignments)]]
    rows += [[one.name, *_canvas_ids(one), one.lms_ids.get("section", ""), *own] for one, own in grades]
    return [*_CANVAS_IDS, *(one.heading for one in assignments)], rows


def _moodle_ids(student: Student) -> list[str]:
    return [student.student_id, student.lms_ids.get("email", student.email)]


def _moodle(assignments: Sequence[Assignment], grades: Grades) -> Sheet:
    headings = [*_MOODLE_IDS, *(one.heading for one in assignments)]
    rows: list[list[object]] = [[one.name, *_moodle_ids(one), *own] for one, own in grades]
    # Moodle gives the grades of a row whose id is empty to the student of the row before.
    if not all(one.student_id.strip("0") for one, _ in grades):
        return headings[:1] + headings[2:], [row[:1] + row[2:] for row in rows]
    return headings, rows


SYSTEMS = {"canvas": System("Canvas", _canvas_ids, _canvas), "moodle": System("Moodle", _moodle_ids, _moodle)}
