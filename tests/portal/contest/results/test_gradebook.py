"""From a roster to the files that Canvas and Moodle import."""

import csv
import io
import zipfile
from urllib.parse import urlencode

import pytest

from accounts.formats.roster.reader import read_roster
from accounts.models import Event, Invitation, Registration
from accounts.people import invitations, rosters, tokens
from portal.contest.formats import gradebooks
from portal.contest.models import Disqualification, Problem
from portal.contest.models.reports import ReportRules
from portal.contest.results import gradebook
from portal.contest.rules.visibility import Audience
from portal.workflows import erasure, personal_data
from tests.support.course import RIGHT, STEPS
from tests.support.free_routine import file
from tests.support.people import browser, text

CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Quiz (77),Current Score
    Points Possible,,,,,10.00,(read only)
"Okafor, Nia",5101,00412233,nokafor@example.edu,HPC 001,9.00,90
"Berg, Tomás",5102,,tberg@example.edu,HPC 001 and HPC 002,,
"Student, Test",5999,,3fa9c1@example.edu,HPC 001,,
"""
MOODLE = """First name,Last name,ID number,Email address
Nia,Okafor,00412233,NOkafor@example.edu
Tomás,Berg,00412234,tberg@example.edu
"""


def enrol(course, roster, joining=slice(None)):
    read = read_roster(roster.encode())
    assert not read.problems
    rosters.apply(course.event, read.people, course.organiser)
    return join(course, joining)


def join(course, joining=slice(None)):
    links = [each.get_absolute_url() for each in course.event.invitations.open()][joining]
    return [
        invitations.accept(link.split("/")[-2], None, "Chosen Name", "a long password 1")[0] for link in links
    ]


def downloaded(course, **query):
    reply = browser(course.organiser).get(course.url("gradebook-csv"), query)
    return list(csv.reader(io.StringIO(reply.content.decode("utf-8-sig"))))


def left_out(course, **query):
    headers = {"Authorization": f"Bearer {tokens.create(course.organiser, 'test')}"}
    reply = browser(course.organiser).get(
        f"/api/v1/results/gradebook?{urlencode(query, True)}", headers=headers
    )
    return {each["email"].split("@")[0]: each["why"] for each in reply.json()["left_out"]}


@pytest.fixture
def one(course):
    return course.problem("one", RIGHT, STEPS, due=-40, late=-30)


def test_canvas_gets_its_own_ids_back_whatever_students_call_themselves(course, one):
    client = browser(course.organiser)
    preview = client.post(course.url("roster"), {"roster": file("grades.csv", CANVAS.encode())})
    client.post(course.url("roster-import"), {"rows": preview.context["rows"]})
    nia, _ = join(course)
    course.enter(nia, one, 3, day=-39.5)
    course.problem("running", RIGHT, due=5)
    Registration.objects.update(student_id="")

    assert downloaded(course) == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "One"],
        ["Points Possible", "", "", "", "", "10"],
        ["Okafor, Nia", "5101", "00412233", "nokafor@example.edu", "HPC 001", "5.4"],
        ["Berg, Tomás", "5102", "", "tberg@example.edu", "HPC 001 and HPC 002", "0"],
    ]
    assert "It has 1 problem for 2 students" in text(client.get(course.url("gradebook")))
    sheet = csv.DictReader(io.StringIO(client.get(course.url("results-grading")).content.decode("utf-8-sig")))
    graded = {row["email"]: (row["one_points"], row["one_days_late"], row["total_points"]) for row in sheet}
    assert graded[nia.email] == ("5.4", "1", "5.4")


def test_moodle_gets_addresses_as_it_spelled_them_and_never_an_empty_id(course, one):
    nia, _ = enrol(course, MOODLE)
    course.enter(nia, one, 1)
    assert downloaded(course) == [
        ["Full name", "ID number", "Email address", "One"],
        ["Nia Okafor", "00412233", "NOkafor@example.edu", "10"],
        ["Tomás Berg", "00412234", "tberg@example.edu", "0"],
    ]

    enrol(course, "Name,Email\nIda Voss,ivoss@example.edu\n")

    assert [row[1] for row in downloaded(course)][::3] == ["Email address", "ivoss@example.edu"]
    assert "no id that Canvas knows" in left_out(course, system="canvas")["ivoss"]


@pytest.mark.parametrize(
    ("roster", "ids"),
    [
        (
            "Student Name,Student ID,Student SIS ID,Email,Section Name\n"
            "A B,51,007,a@x.edu,S1\nA B,51,007,a@x.edu,S2",
            {"canvas_id": "51", "sis_user_id": "007", "section": "S1"},
        ),
        (
            "name,canvas_user_id,user_id,login_id,sections,group_name\nA B,51,007,a@x.edu,S1,Tiles",
            {"canvas_id": "51", "sis_user_id": "007", "sis_login_id": "a@x.edu", "section": "S1"},
        ),
        ("Student,ID,SIS Login ID,Section\nA B,5.1E+11,a@x.edu,", {"sis_login_id": "a@x.edu"}),
        ("Name,ID,SIS ID,Email\nA B,1,007,a@x.edu", {"sis_user_id": "007"}),
        ("Name,Student ID,Section,Email\nA B,007,S1,a@x.edu", {}),
    ],
)
def test_only_what_is_surely_canvass_is_kept_as_such(roster, ids):
    read = read_roster(roster.encode())
    assert ([each.lms_ids for each in read.people], read.problems) == ([ids], [])


def test_ids_come_with_a_later_import_outlast_other_imports_and_go_with_erasure(course):
    (nia,) = enrol(course, "Name,Email\nNia Okafor,nokafor@example.edu\n")
    enrol(course, CANVAS, slice(0))
    assert {one.action for one in rosters.plan(course.event, read_roster(CANVAS.encode()).people)} == {
        "nothing"
    }
    enrol(course, "Name,Email,Team\nNia Okafor,nokafor@example.edu,Tiles\n", slice(0))
    assert nia.invitations.get().lms_ids["canvas_id"] == "5101"
    personal_data.write(nia, content := io.BytesIO())
    with zipfile.ZipFile(content) as download:
        assert any(b"HPC 001" in download.read(name) for name in download.namelist())

    Event.objects.update(ends_at=course.day(-1))
    erasure.erase(nia, course.organiser)

    assert [ids["canvas_id"] for ids in Invitation.objects.values_list("lms_ids", flat=True)] == ["5102"]


def test_whoever_has_an_unknown_grade_or_id_is_named_and_has_no_row(course, one):
    names = ["done", "waits", "extended", "unmarked", "barred", "twin", "double", "absent"]
    lines = (f"{name} x,{min(number, 5)},{name}@example.edu,S" for number, name in enumerate(names))
    people = enrol(course, "\n".join(["Student,ID,SIS Login ID,Section", *lines]), slice(-1))
    done, waits, extended, unmarked, barred, *_ = people
    stranger = course.person("Stranger").email.split("@")[0]
    two = course.problem("two", RIGHT, due=5)
    course.ask_for_report(one, 5)
    course.enter(done, one, 1)
    course.enter(waits, one, "")
    course.enter(waits, two, 1)
    course.extend(extended, one, 3)
    course.report(unmarked, one, None)
    Disqualification.objects.create(team=course.team(barred))

    assert left_out(course) == {
        "waits": "An entry for “One” has no verdict yet.",
        "extended": "They have no points in “One” yet, and still have time.",
        "unmarked": "Their report on “One” has no released mark.",
        "barred": "Their team is disqualified.",
        **dict.fromkeys(("twin", "double"), "The roster gave someone else the same id."),
        "absent": "They are on the roster, but not in the event.",
        stranger: "They are not on the roster.",
    }
    assert [(row[0], row[5:]) for row in downloaded(course)[2:]] == [("done x", ["10"])]
    assert [(row[0], row[5:]) for row in downloaded(course, problem="two")[2:]] == [("waits x", ["2"])]
    client = browser(course.organiser)
    assert "8 people are left out" in text(client.get(course.url("gradebook")))
    assert "No problem is ticked" in text(client.get(course.url("gradebook"), {"problem": ""}))
    for query in ({"problem": "nothing"}, {"system": "other"}):
        assert client.get(course.url("gradebook-csv"), query).status_code == 404


def test_a_problem_is_sent_by_default_once_it_is_closed_and_its_marks_are_released(course):
    enrol(course, MOODLE)
    course.problem("one", RIGHT)
    course.ask_for_report(course.problem("two", due=-5), 3, released=False)
    assert downloaded(course)[0][3:] == []

    Problem.objects.filter(name="one").update(is_open=False, keeps_board=True)
    assert downloaded(course)[0][3:] == ["One"]

    ReportRules.objects.update(released_at=course.now)
    assert downloaded(course)[0][3:] == ["Two", "One"]


def test_a_title_that_canvas_would_misread_gives_way_to_the_name():
    titles = {"a": "Sums", "b": "Homework (2)", "c": "Final Score", "d": "Twin", "e": "Twin", "f": "Section"}
    titles |= {"g": "-O3", "h": "b", "i": "i"}
    assert gradebooks.headings_of(titles) == ["Sums", *"bcdefghi"]


def test_an_extension_past_the_events_end_is_waited_for_and_a_report_of_no_worth_is_not(course, one):
    nia, tomas = enrol(course, MOODLE)
    course.extend(nia, one, 5)
    course.ask_for_report(one, 0, released=False)
    course.report(tomas, one, None)
    Event.objects.update(ends_at=course.day(-1))
    assert left_out(course) == {"nokafor": "They have no points in “One” yet, and still have time."}


def test_a_problem_with_an_open_rejudge_is_not_ticked(course, one):
    one.rejudges.create(package_file=one.package_file)
    (column,) = gradebook.of(Audience.of(course.organiser, course.event), "moodle").columns
    assert (column.is_included, column.remark) == (False, "It has a rejudge that is not applied.")
