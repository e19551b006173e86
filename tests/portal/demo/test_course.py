"""The term that `demo --course` shows, before any site has judged it."""

import pytest

from accounts.models import Person
from portal.contest.models import Submission
from portal.contest.results import gradebook
from portal.contest.rules.deadlines import Deadlines
from portal.contest.rules.visibility import Audience
from portal.demo import course, sample_event
from portal.server.errors import CommandError
from tests.support.free_routine import Actor

pytestmark = pytest.mark.django_db


def test_the_term_has_a_closed_a_late_an_open_and_a_coming_problem(tmp_path):
    logins = sample_event.ensure(tmp_path / "logins.json", 1, is_course=True)
    event, teacher = sample_event.event(), sample_event.organiser()
    course.hand_in(event, teacher)
    assert sample_event.ensure(tmp_path / "logins.json") == logins
    assert sample_event.is_a_course(logins)
    deadlines = Deadlines(event)
    late = [
        deadlines.days_late(one.problem, one.team_id, one.received_at) for one in Submission.objects.all()
    ]
    assert sorted(late) == [0] * 8 + [1, 2]

    student, assistant = (
        Actor(event, Person.objects.get(email=logins[role]["email"])) for role in ("participant", "assistant")
    )
    assert [row.deadline.problem.name for row in student.get("event").context["due"]] == ["matmul", "gravity"]
    points = student.get("my-points").context["points"]
    assert {one.problem.name: one.points for one in points.problems} == {
        "objects": 3.5,
        "matmul": 0,
        "gravity": 0,
    }
    assert "2 left to mark" in assistant.read("event")
    book = gradebook.of(Audience.of(teacher, event), "canvas", ["objects"])
    assert [one.name for one in book.left_out if "roster" in one.why] == ["Person 1"]


def test_a_contests_folder_is_not_made_a_course(tmp_path):
    sample_event.ensure(tmp_path / "logins.json")
    with pytest.raises(CommandError, match="Give the course another one"):
        sample_event.ensure(tmp_path / "logins.json", is_course=True)
