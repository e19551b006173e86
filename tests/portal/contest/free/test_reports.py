"""A problem's report, from asking for it to its released marks."""

import io
import json
import zipfile
from decimal import Decimal

import pytest
from django.core.serializers.json import DjangoJSONEncoder
from django.utils import timezone

from accounts.errors import Refused
from accounts.models import AuditEntry, Event
from accounts.people import tokens
from portal.contest.boards import standing
from portal.contest.free import marking, reports, rubrics, sheets
from portal.contest.models import BoardRules, Extension, FreeFile, Problem, storage
from portal.contest.models.free_routine import MarkChange
from portal.contest.models.reports import Report, ReportRules
from portal.contest.rules import report_points
from portal.contest.rules.visibility import Audience
from portal.workflows import erasure, events, personal_data
from tests.support.contest import hours
from tests.support.free_routine import Actor, file, new_assistant, new_juror, new_team

NAME = "objects"


@pytest.fixture
def teacher(event, organiser):
    teacher = Actor(event, organiser)
    assert "is saved" in teacher.post(
        "setup-report", NAME, save="rules", points="20", instructions="Say *why*."
    )
    return teacher


@pytest.fixture
def ada(event, teacher):
    ada = new_team(event, "Ada Lovelace")
    assert "is handed in" in ada.post("report", NAME, file=file("lovelace.pdf"))
    return ada


@pytest.fixture
def tom(event):
    return new_assistant(event, "Tom")


def mark(marker, student, *points, **fields):
    report = Report.objects.get(team=student.team)
    criteria = rubrics.of(marker.event, report.problem)
    marks = {f"mark_{each.pk}": mark for each, mark in zip(criteria, points, strict=True)}
    return marker.post("marking-report", report.pk, **marks, **fields)


def earned(student):
    problem = student.event.problems.get()
    return report_points.of([problem])[problem.pk].teams[student.team.pk].points


def call(actor, method, path, **body):
    headers = {"Authorization": f"Bearer {tokens.create(actor.person, 'script')}"}
    kind = {} if method == "get" or "file" in body else {"content_type": "application/json"}
    return getattr(actor.client, method)(f"/api/v1/{path}", body, headers=headers, **kind)


def my_data(actor):
    personal_data.write(actor.person, saved := io.BytesIO())
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_marks_reach_the_team_and_count_only_once_released(event, teacher, ada, tom):
    assert "1 left to mark" in tom.read("event")
    assert "are saved" in mark(tom, ada, 10, 5, 8, feedback="Measure more.")
    assert "None left to mark" in tom.read("marking")
    assert "14.70 of 20" in tom.read("marking")

    own = call(ada, "get", f"me/reports/{NAME}")
    everything = ada.read("report", NAME) + ada.read("event") + own.text + "".join(my_data(ada).values())
    assert ("Measure more" in everything, "14.70" in everything, earned(ada)) == (False, False, None)

    teacher.post("setup-report", NAME, save="release")
    page = ada.read("report", NAME)
    assert ("14.70 of 20" in page, "Measure more." in page, "Tom" in page) == (True, True, False)
    assert earned(ada) == Decimal("14.70")
    assert "is marked, so it can't be replaced" in ada.post("report", NAME, file=file("better.pdf"))
    assert "Withdraw them before" in teacher.post("setup-report", NAME, save="rules", points="10")
    with pytest.raises(Refused, match="Withdraw them before"):
        rubrics.replace(event, [], teacher.person, event.problems.get())

    teacher.post("setup-report", NAME, save="withdraw")
    assert ("Measure more" in ada.read("report", NAME), earned(ada)) == (False, None)


def test_a_changed_mark_needs_a_reason_and_is_audited(teacher, ada, tom, monkeypatch):
    mark(tom, ada, 5, 5, 5)
    assert "are saved" in mark(tom, ada, 5, 5, 5, feedback="Only words change.")
    mark(tom, ada, 4, 5, 5, reason="Too generous")
    teacher.post("setup-report", NAME, save="release")
    revision = ReportRules.objects.get().changed_at

    assert "Give a reason for the change (Evidence: 5 to 9)" in mark(teacher, ada, 4, 9, 5, reason=" ")
    assert earned(ada) == Decimal("9.30")
    mark(teacher, ada, 4, 9, 5, reason="Missed the appendix")
    assert (earned(ada), ReportRules.objects.get().changed_at != revision) == (Decimal("12.90"), True)
    logged = AuditEntry.objects.filter(action="report.mark_changed").first()
    assert (logged.actor, logged.detail.endswith("Evidence: 5 to 9")) == (teacher.person, True)
    page = ada.read("report", NAME)
    assert ("Missed the appendix" in page, "Too generous" in page) == (True, False)

    monkeypatch.setattr(sheets, "MAX_CHANGES", 2)
    assert "changed 2 times, which is the limit" in mark(tom, ada, 1, 1, 1, reason="Again")
    BoardRules.objects.update_or_create(event=ada.event, defaults={"published_at": timezone.now()})
    assert "results are published" in mark(tom, ada, 4, 9, 5, feedback="Late words")


def test_the_cached_standing_follows_the_release_and_each_change(event, teacher, ada, tom):
    def totals():
        audiences = (Audience.of(reader.person, event) for reader in (ada, tom, teacher))
        return {sum(row.total for row in standing.of(audience).rows) for audience in audiences}

    mark(tom, ada, 5, 5, 5)
    assert totals() == {0}
    teacher.post("setup-report", NAME, save="release")
    assert totals() == {10}
    mark(tom, ada, 6, 6, 6, reason="Misread")
    assert totals() == {12}
    teacher.post("setup-report", NAME, save="withdraw")
    assert totals() == {0}


def test_a_new_version_or_criterion_puts_a_report_back_on_the_list(event, teacher, ada, tom):
    problem, seen = event.problems.get(), Report.objects.get()
    mark(tom, ada, 5, 5, 5)
    ada.post("report", NAME, file=file("renamed.pdf", b"lovelace.pdf"))
    assert "None left" in tom.read("marking")
    ada.post("report", NAME, file=file("second.pdf"))
    assert "New version" in tom.read("marking")
    assert [tom.get("free-file", each.pk).status_code for each in FreeFile.objects.all()] == [404, 200]
    with pytest.raises(Refused, match="new version"):
        marking.mark(tom.person, seen, {each.pk: 5 for each in rubrics.of(event, problem)}, "")
    teacher.post("setup-report", NAME, save="release")
    assert earned(ada) is None

    mark(tom, ada, 5, 5, 5)
    assert earned(ada) == 10
    teacher.post("setup-report", NAME, save="withdraw")
    rubric = [*problem.criteria.values("id", "name", "weight"), {"name": "Code", "weight": 100}]
    assert call(teacher, "put", f"problems/{NAME}/report/rubric", rubric=rubric).status_code == 200
    assert "Rubric changed" in tom.read("marking")
    assert "15 of 20" in mark(tom, ada, 5, 5, 5, 10)
    assert len(rubrics.of(event)) == len(call(teacher, "get", "free").json()["rubric"]) == 4


def test_the_problems_dates_and_the_teams_extension_apply(event, teacher, ada, tom):
    Report.objects.update(received_at=hours(-5))
    Problem.objects.update(due_at=hours(-2))
    assert "Reports closed on" in ada.post("report", NAME, file=file("late.pdf"))

    Problem.objects.update(late_until=hours(50))
    assert "I accept that this makes the report later" in ada.read("report", NAME)
    assert "Nothing was saved" in ada.post("report", NAME, file=file("late.pdf"))
    assert "1 day late" in ada.post("report", NAME, file=file("late.pdf"), accept_lateness="on")
    assert "1 day late" in tom.read("marking")

    Problem.objects.update(late_until=None)
    Extension.objects.create(team=ada.team, problem=event.problems.get(), closes_at=hours(3))
    assert "day late" not in tom.read("marking")
    assert "is handed in" in ada.post("report", NAME, file=file("third.pdf"))
    assert "Reports closed on" in new_team(event, "Bo").post("report", NAME, file=file("bo.pdf"))

    Problem.objects.update(opens_at=hours(1), due_at=hours(2))
    assert ada.get("report", NAME).status_code == 404


def test_conflicts_and_taking_part_keep_markers_from_reports(event, teacher, ada, tom):
    juror, student, report = new_juror(event, "Jo"), new_team(event, "Bo"), Report.objects.get()
    event.jurors.add(student.person)
    number = report.files.get().pk
    assert (student.get("marking").status_code, student.get("free-file", number).status_code) == (403, 404)

    mark(tom, ada, 9, 9, 9)
    assert "is recorded" in tom.post("marking-conflict", report.pk, reason="My tutee")
    assert [
        tom.get(*each).status_code for each in [("marking-report", report.pk), ("free-file", number)]
    ] == [404, 404]
    assert "Its marker has a conflict" in juror.read("marking")
    assert "None left" in mark(juror, ada, 9, 9, 9)


def test_the_api_does_all_of_it(event, organiser, tom):
    teacher, ada, path = Actor(event, organiser), new_team(event, "Ada"), f"problems/{NAME}/report"
    assert "asks for no report" in call(ada, "post", f"me/reports/{NAME}", file=file("r.pdf")).text
    assert call(teacher, "put", path, points=-1).status_code == 422
    rubric = call(teacher, "put", path, points=7.5).json()["rubric"]
    assert "empty" in call(ada, "post", f"me/reports/{NAME}", file=file("r.pdf", b"")).text
    own = call(ada, "post", f"me/reports/{NAME}", file=file("r.pdf")).json()
    assert "so they stay" in call(teacher, "delete", path).text
    listed = call(tom, "get", "marking").json()
    assert (listed["left"], listed["reports"][0]["state"]) == (1, "missing")

    def give(points, **more):
        marks = [{"criterion": each["id"], "points": points} for each in rubric]
        return call(tom, "put", f"marking/{own['id']}/marks", marks=marks, **more)

    assert "new version" in give(6, received_at=DjangoJSONEncoder().default(hours(-1))).text
    assert give(6, feedback="Fine", received_at=own["received_at"]).json()["points"] == 4.5
    assert (give(11).status_code, give(8).status_code) == (422, 400)
    sheet = give(8, reason="Misread").json()
    assert (sheet["feedback"], sheet["changes"][0]["reason"]) == ("Fine", "Misread")
    assert call(tom, "get", f"free/files/{sheet['file']['id']}").getvalue() == b"r.pdf"
    call(teacher, "post", f"{path}/release")
    assert call(ada, "get", f"me/reports/{NAME}").json()["result"]["points"] == 6


def test_a_clone_asks_for_the_same_report_with_nothing_released(event, teacher, ada):
    reports.release(event.problems.get(), teacher.person)
    clone = events.clone(event, teacher.person, name="Next", slug="next", starts_at=hours(9000))
    problem = clone.problems.get()
    assert (problem.report_rules.points, problem.report_rules.released_at) == (20, None)
    assert (len(rubrics.of(clone, problem)), len(rubrics.of(clone)), problem.reports.count()) == (3, 4, 0)


def test_reports_are_in_the_download_and_go_at_erasure(
    event, teacher, ada, tom, django_capture_on_commit_callbacks
):
    mark(tom, ada, 5, 5, 5)
    mark(tom, ada, 6, 5, 5, feedback="Good work, Ada Lovelace.", reason="Ada Lovelace appealed")
    teacher.post("setup-report", NAME, save="release")
    report, upload, files = Report.objects.get(), FreeFile.objects.get(), my_data(ada)
    assert files[f"files/freefile-{upload.pk}-lovelace.pdf"] == "lovelace.pdf"
    assert json.loads(files[f"files/report-{report.pk}/marks.json"])["points"] == "10.70"
    assert "appealed" in my_data(tom)["data.json"]

    assert erasure.why_cannot_erase(tom.person) == [f"{event} has to end first."]
    Event.objects.update(ends_at=hours(-1))
    with django_capture_on_commit_callbacks(execute=True):
        erasure.erase(ada.person, teacher.person)
        erasure.erase(tom.person, teacher.person)
    assert not storage.path(upload.sha256).exists()
    assert "lovelace" not in teacher.read("marking-report", report.pk).lower()
    assert (MarkChange.objects.count(), earned(ada)) == (1, Decimal("10.70"))
