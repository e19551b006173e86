"""The standing as a page, by the command, and in the archive."""

import io
import json
import zipfile

import pytest

from accounts.errors import Refused
from accounts.models import Team
from portal.cli.client import Client
from portal.cli.main import main
from portal.contest.formats import results_archive
from portal.contest.formats.points import Scheme
from portal.contest.models import Disqualification, Judging, PointsScheme, Problem
from portal.contest.results import archiving, publishing
from portal.contest.rules import extensions
from portal.contest.rules.visibility import Audience
from portal.contest.views import standing as views
from tests.support import cases
from tests.support.contest import Contest
from tests.support.course import RIGHT, STEPS, TO_BEST
from tests.support.people import browser, text

ROWS = [
    {"rank": 1, "team": "Ada", "total": 20.0, "points": {"one": 10.0, "two": 10.0}},
    {"rank": 2, "team": "Bob", "total": 12.5, "points": {"one": 7.5, "two": 5.0}},
    {"rank": 3, "team": "Cy", "total": 3.2, "points": {"one": 0.0, "two": 3.2}},
]


@pytest.fixture
def term(course):
    course.ada, course.bob, course.cy, eve = map(course.person, ("Ada", "Bob", "Cy", "Eve"))
    course.rules(late_days=1, late_percent=25)
    course.two = two = course.problem("two", TO_BEST, due=-20, late=-10)
    one = course.problem("one", RIGHT, STEPS, due=-40, late=-30)
    course.ask_for_report(two, 4)
    course.extend(course.ada, one, -35)
    course.extend(course.cy, one, -33.25)
    course.enter(course.ada, one, 1, day=-36)
    course.enter(course.ada, two, 1)
    course.enter(course.bob, one, 3)
    course.enter(course.bob, one, 0.5, day=-38.5)
    course.enter(course.bob, two, 2)
    course.report(course.cy, two, 8)
    course.enter(eve, two, 0.1)
    Disqualification.objects.create(team=course.team(eve))
    return course


def archived(course, reader):
    content = archiving.archive(Audience.of(reader, course.event)).content
    return json.loads(zipfile.ZipFile(io.BytesIO(content)).read("results.json"))


def verified(document):
    return results_archive.verify(io.BytesIO(results_archive.pack(document).content))


def test_the_page_has_the_readers_row_on_every_page_and_names_stay_text(term, monkeypatch):
    monkeypatch.setattr(views, "ROWS_PER_PAGE", 1)
    Team.objects.filter(name="Ada").update(name="<b>Ada")

    pages = [browser(one).get(term.url("standing")) for one in (term.cy, term.ada, term.organiser)]

    assert "Total of 24 one of 10 two of 14 1 <b>Ada 20 10 10 3 Cy your team 3.2 – 3.2" in text(pages[0])
    assert [page.text.count('class="mine"') for page in pages] == [1, 1, 0]
    assert "Cy" not in text(pages[1]).partition("Total of")[2]
    assert "<b>Ada" not in pages[0].text


def test_the_command_prints_the_apis_rows(term, client, monkeypatch, capsys):
    monkeypatch.setenv("GRIDCHALLENGE_URL", "http://127.0.0.1:1")
    monkeypatch.setattr(
        Client, "call", lambda _, method, route, **query: client.get(f"/api/v1/{route}").json()
    )

    assert main(["standing", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == [
        row | {"tied": False, "sample": False} for row in ROWS
    ]
    assert main(["standing"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert (lines[0], lines[2]) == (["RANK", "TEAM", "TOTAL", "one", "two"], ["2", "Bob", "12.5", "7.5", "5"])


def test_a_course_is_published_without_finals_and_verify_recomputes_its_standing(term, tmp_path, capsys):
    publishing.publish(term.event, term.organiser)
    (tmp_path / "results.zip").write_bytes(archiving.archive(Audience.of(None, term.event)).content)

    assert main(["verify", str(tmp_path / "results.zip"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["standing"]["rows"] == ROWS
    live = next(board for board in found["boards"] if board["problem"] == "one")
    assert [(row["team"], row["seconds"]) for row in live["rows"]] == [("Ada", 1), ("Bob", 3)]
    assert main(["verify", str(tmp_path / "results.zip")]) == 0
    assert "12.5" in capsys.readouterr().out
    assert not [day for day in (-35, -33.25) if term.day(day).isoformat() in json.dumps(archived(term, None))]

    term.rules(late_days=2)

    assert verified(archived(term, None))["standing"]["rows"][1]["total"] == 15


def test_publishing_waits_for_deadlines_and_marks(term):
    Problem.objects.filter(name="one").update(late_until=term.day(1))
    term.report(term.bob, term.two, None)
    term.ask_for_report(term.problem("essay", due=-5), 3, released=False)

    said = " ".join(publishing.why_cannot_publish(term.event))

    assert "“One” takes entries until" in said
    assert "A report on “Two” has no mark" in said
    assert "reports on “Essay” are not released" in said


def late_entry(document):
    return next(one for each in document["problems"] for one in each["entries"] if "days_late" in one)


FORGERIES = {
    "Standing: Ada has rank 1 with 21": lambda d: d["standing"]["rows"][0].update(total="21"),
    "Standing: Bob has rank 1": lambda d: d["standing"]["rows"][1].update(rank=1),
    "Cy has no rank": lambda d: d["standing"]["rows"].pop(),
    "lists a team twice": lambda d: d["standing"]["rows"].append(d["standing"]["rows"][0]),
    "samples give rank 2 with 15": lambda d: late_entry(d).update(days_late=1),
    "is not 3 days late": lambda d: late_entry(d).update(days_late=3),
    "live board": lambda d: late_entry(d).pop("days_late"),
    "Standing: Bob": lambda d: d["standing"]["late_policy"].update(percent=10),
    "a problem twice": lambda d: d["standing"]["problems"].append(d["standing"]["problems"][0]),
    "out of range": lambda d: d["standing"]["late_policy"].update(days=10**12),
    "is damaged": lambda d: d["event"].update(time_zone="Europe"),
    "json is damaged": lambda d: d["event"].update(time_zone="x" * 5000),
    "points that it can't have": lambda d: d["standing"]["problems"][1]["reports"][0].update(points="5"),
    "Standing: Ada": lambda d: d["standing"]["problems"][0]["rules"].pop(),
    "damaged": lambda d: d["standing"]["problems"][0].update(rules=[{"form": "luck"}]),
}


def test_verify_names_what_does_not_follow(term):
    honest = json.dumps(archived(term, term.organiser))
    for message, forge in FORGERIES.items():
        forge(document := json.loads(honest))
        with pytest.raises(results_archive.VerificationError, match=message):
            verified(document)


def test_an_entry_that_fails_a_case_earns_the_others_points_in_the_archive_too(event, organiser):
    contest = Contest(event, organiser, cases.package())
    rules = [{"form": "right", "per": "case", "points": 1}, TO_BEST | {"per": "case", "to": "reference"}]
    PointsScheme.objects.create(problem=contest.problem, stored=Scheme.read({"rules": rules}).stored())
    ada = contest.person("Ada")
    contest.enter(ada, {"small": 2.0, "large": 2.0})
    contest.enter(ada, {"small": 0.25, "large": "crashed"})
    contest.enter(contest.person("Bob"), {"small": 0.4, "large": 0.8})

    rows = verified(archived(contest, organiser))["standing"]["rows"]

    assert [(row["team"], row["total"]) for row in rows] == [("Bob", 9.5), ("Ada", 9)]


def test_publishing_waits_for_a_held_entry_but_not_for_a_report_that_is_worth_nothing(term):
    one = Problem.objects.get(name="one")
    term.ask_for_report(one, 0, released=False)
    term.report(term.bob, one, None)
    assert publishing.why_cannot_publish(term.event) == []

    Judging.objects.create(submission=term.enter(term.cy, one, ""), held=True)

    assert "“One” are held" in " ".join(publishing.why_cannot_publish(term.event))


def test_a_published_archive_outlasts_a_later_end_and_a_reports_extension_stays(term):
    term.enter(term.ada, term.problem("undated", RIGHT), 1)
    term.report(term.bob, term.two, 5, day=-19)
    extension = extensions.grant(term.two, term.team(term.bob), term.organiser, closes_at=term.day(-18))
    assert term.totals()[1] == (2, "Bob", 14.5)
    publishing.publish(term.event, term.organiser)
    before = archived(term, None)

    term.event.ends_at = term.day(101)
    term.event.save()
    with pytest.raises(Refused, match="published"):
        extensions.withdraw(extension, term.organiser)

    assert archived(term, None) == before
