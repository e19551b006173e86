"""Problems' own dates, late entries and extensions, as organisers and participants meet them."""

import io
import itertools
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import icalendar
import pytest
from django.test import Client
from django.urls import reverse

from accounts.errors import Refused
from accounts.models import Event
from accounts.people import tokens
from portal.cli.main import main
from portal.contest.boards import nominations
from portal.contest.formats.lateness import Policy
from portal.contest.judging import runoffs
from portal.contest.models import BoardRules, FreeRoutine, PointsScheme, Submission
from portal.contest.organising import problems
from portal.contest.results import publishing
from portal.contest.rules import extensions, phases, schedule
from portal.contest.rules.deadlines import Deadlines
from tests.support import factories
from tests.support.contest import Contest, hours
from tests.support.course import RIGHT, STEPS
from tests.support.free_routine import Actor, file

_numbers = itertools.count()


def source():
    return file("solve.c", b"int main(void) { return %d; }" % next(_numbers))


def days(course, **dates):
    return {name: day and course.day(day).isoformat() for name, day in dates.items()}


def board(call, name):
    reply = call(f"GET leaderboard?problem={name}")
    return [
        (row["rank"], row["team"], row["seconds"], row["late"]) for row in reply["rows"] + reply["unranked"]
    ]


def test_an_entry_is_on_time_then_late_then_refused(course, olga, caller):
    course.problem("one")
    ada = caller(course.person("Ada"))
    olga("PATCH problems/one", **days(course, opens_at=-9, due_at=1, late_until=3))
    assert not ada("POST submissions", form={"file": source()})["late"]
    Submission.objects.update(received_at=course.day(-5))
    changed = olga("PATCH problems/one", **days(course, due_at=-1.5))
    assert abs(datetime.fromisoformat(changed["late_until"]) - course.day(3)) < timedelta(seconds=1)
    assert ada("GET problems/one")["window"]["days_late"] == 2
    sent = ada("POST submissions", form={"file": source()})
    assert sent["late_notice"] == "This entry is 2 days late, so the board doesn't rank it."
    assert [one["late"] for one in ada("GET submissions")["submissions"]] == [True, False]
    assert Actor(course.event, ada.person).read("submissions").count("2 days late") == 1
    olga("PATCH problems/one", late_until=None)
    assert "This problem closed on" in ada("POST submissions", 400, form={"file": source()})
    olga("PATCH problems/one", due_at=None)
    assert [one["late"] for one in ada("GET submissions")["submissions"]] == [False, False]


def test_an_entry_must_name_its_problem_if_several_would_take_it(course, caller):
    course.problem("past", due=-9)
    course.problem("one", due=1)
    ada = caller(course.person("Ada"))
    assert ada("POST submissions", form={"file": source()})["problem"] == "one"
    course.problem("two", due=-1, late=1)
    assert "--problem: one, two" in ada("POST submissions", 400, form={"file": source()})


@pytest.mark.parametrize(
    ("dates", "field", "cause"),
    [
        ({"opens_at": 5, "due_at": 4}, "due_at", "not after it opens"),
        ({"due_at": 5, "late_until": 5}, "late_until", "not after it is due"),
        ({"late_until": 5}, "late_until", "when the event ends"),
        ({"opens_at": -101}, "opens_at", "before the event starts"),
        ({"opens_at": 100}, "opens_at", "not after it opens"),
        ({"due_at": 101}, "due_at", "after the event ends"),
        ({"due_at": 99, "late_until": 101}, "late_until", "its accounts close"),
    ],
)
def test_dates_that_contradict_each_other_are_refused(course, olga, dates, field, cause):
    course.problem("one")
    refusal = olga("PATCH problems/one", 422, **days(course, **dates))
    assert refusal.startswith(field)
    assert cause in refusal
    assert not any(olga("GET problems/one")[name] for name in dates)


def test_no_other_date_can_be_moved_into_contradiction(course, olga):
    course.problem("one", due=10, late=12)
    event, first = f"PATCH events/{course.event.slug}", days(course, opens_at=-5, closes_at=10)
    assert "“One” would stop taking late" in olga(event, 422, **days(course, ends_at=11))
    early = days(course, opens_at=-5, closes_at=9)
    assert "after the preliminary phase ends" in olga("PATCH schedule", 422, preliminary=early)
    final = days(course, opens_at=11, closes_at=20)
    assert "after the final phase opens" in olga("PATCH schedule", 422, preliminary=first, final=final)
    assert "after the event's end" in olga("PATCH schedule", 422, **days(course, freezes_at=101))
    assert "never spent" in olga("PATCH schedule", 422, late_days=3, late_percent=0)
    assert not course.event.phases.exists()
    olga("PATCH schedule", preliminary=first, **days(course, freezes_at=50))
    assert "would be outside the event" in olga(event, 422, **days(course, starts_at=-4))
    assert "would freeze" in olga(event, 422, **days(course, ends_at=40))
    FreeRoutine.objects.create(event=course.event, proposal_deadline=course.day(70))
    assert "free routine's deadline" in olga(event, 422, **days(course, ends_at=60))
    assert Event.objects.get().ends_at == course.day(100)


def test_the_page_saves_all_dates_or_none(course, boss):
    one, two = course.problem("one", due=1), course.problem("two")

    def post(late):
        typed = {"one-due_at": 1, "two-due_at": 5, "two-late_until": late}
        typed = {f"dates-{name}": f"{course.day(day):%Y-%m-%dT%H:%M}" for name, day in typed.items()}
        return boss.post("dates", **typed, late_days=3, late_percent=100)

    assert "not after it is due" in post(4)
    assert BoardRules.of(course.event).late_policy == Policy()
    assert "The dates are saved" in post(6)
    assert BoardRules.of(course.event).late_policy == Policy(3, 100, per_day=False)
    due = dict(course.event.problems.values_list("pk", "due_at"))
    assert (due[one.pk], due[two.pk]) == (course.day(1), course.day(5).replace(second=0, microsecond=0))


def test_nothing_tells_of_a_problem_before_it_opens(course, olga, caller, mailoutbox):
    course.problem("known", RIGHT, due=5)
    course.problem("secret", RIGHT, due=9, opens_at=course.day(2))
    ada, helper = course.person("Ada"), factories.person("Hal")
    course.event.assistants.add(helper)
    olga("POST extensions", team=course.team(ada).pk, problem="secret", **days(course, closes_at=10))
    for person in (None, ada, helper):
        reader, call = Actor(course.event, person), caller(person)
        for route in ("problem", "starter-kit", "leaderboard", "leaderboard-csv", "leaderboard-json"):
            assert reader.get(route, "secret").status_code == 404
        for path in ("problems/secret", "problems/secret/kit", "problems/secret/data"):
            assert call(f"GET {path}", 404) == call(f"GET {path.replace('secret', 'missing')}", 404)
        pages = [reader.get(route).content for route in ("event", "calendar", "practice-start", "rulings")]
        assert "secret" not in f"{pages} {call('GET problems')} {call('GET next-steps')}".lower()
    caller(ada)("POST submissions?problem=secret", 404, form={"file": source()})
    assert caller(helper)("GET extensions")["extensions"] == []
    assert "secret" not in str([(one.subject, one.body) for one in mailoutbox]).lower()
    olga("PATCH problems/secret", **days(course, opens_at=-1))
    assert "Secret" in Actor(course.event, ada).read("event")


def test_a_closed_problem_keeps_its_board_unless_it_is_hidden(course, olga, caller):
    ada = course.person("Ada")
    for name, due in (("past", -1), ("shut", None)):
        course.enter(ada, course.problem(name, due=due), 1.0)
    assert olga("POST problems/shut/close")["keeps_board"]
    for name in ("past", "shut"):
        assert board(caller(None), name) == [(1, "Ada", 1.0, False)]
        assert "closed" in caller(ada)(f"POST submissions?problem={name}", 400, form={"file": source()})
    olga("POST problems/shut/close?hide=true")
    caller(None)("GET leaderboard?problem=shut", 404)


def test_a_kept_board_follows_every_change_of_dates_and_extensions(course, olga, caller):
    one, ada, bo, anyone = (
        course.problem("one", due=-10, late=-5),
        *map(course.person, ("Ada", "Bo")),
        caller(None),
    )
    for person, seconds, day in ((ada, 3.0, -11), (ada, 1.0, -9), (ada, 1.5, -9), (bo, 2.0, -12)):
        course.enter(person, one, seconds, day)
    late = [(1, "Bo", 2.0, False), (2, "Ada", 3.0, False), (None, "Ada", 1.0, True)]
    assert board(anyone, "one") == late
    assert "2 days late" in Actor(course.event).read("leaderboard", "one")
    course.event.assistants.add(helper := factories.person("Hal"))
    terms = {"problem": "one", **days(course, closes_at=-8)}
    assert "has passed" in caller(helper)("POST extensions", 400, team=course.team(bo).pk, **terms)
    given = caller(helper)("POST extensions", team=course.team(ada).pk, **terms)
    assert board(anyone, "one") == (punctual := [(1, "Ada", 1.0, False), (2, "Bo", 2.0, False)])
    caller(helper)(f"DELETE extensions/{given['id']}")
    assert board(anyone, "one") == late
    course.rules(freezes_at=course.day(-10))
    assert board(anyone, "one") == late[:2]
    olga("PATCH problems/one", **days(course, due_at=-8))
    assert board(olga, "one") == punctual
    team = {"disqualification-team": course.team(bo).pk, "disqualification-reason": "No", "disqualify": ""}
    assert "Only organisers disqualify" in Actor(course.event, helper).post("rulings", **team)
    assert board(olga, "one") == punctual


def test_an_extension_is_for_one_team_and_problem(course, olga):
    one, two = (course.problem(name, due=-2, late=-1) for name in ("one", "two"))
    ada, bo = (course.team(course.person(name)) for name in ("Ada", "Bo"))
    assert "Choose the problem" in olga(
        "POST extensions", 400, team=ada.pk, phase="regular", **days(course, closes_at=101)
    )
    assert "either problem or phase" in olga("POST extensions", 422, team=ada.pk, extra_entries=1)
    olga("POST extensions", team=ada.pk, problem="one", extra_entries=2, **days(course, closes_at=1))
    olga("POST extensions", team=ada.pk, phase="regular", extra_entries=1)
    window = phases.window(one, ada, course.now)
    assert (window.days_late, window.closes_at, window.left_today) == (0, course.day(2), 23)
    assert phases.window(one, ada, course.day(1)).days_late == 1
    for problem, team in ((two, ada), (one, bo)):
        with pytest.raises(Refused, match="closed on"):
            phases.window(problem, team, course.now)
    olga("PATCH schedule", preliminary=days(course, opens_at=-50, closes_at=50))
    assert [row["problem"] for row in olga("GET extensions")["extensions"]] == ["one"]
    olga("POST extensions", team=ada.pk, problem="one", **days(course, closes_at=99.5))
    assert phases.window(one, ada, course.now).closes_at == course.event.ends_at


def test_a_team_is_told_what_lateness_costs_before_and_after(course):
    course.rules(late_days=3, late_percent=20)
    one, two = course.problem("one", STEPS, due=-9, late=-5), course.problem("two", STEPS, due=-1.5, late=2)
    ada = Actor(course.event, course.person("Ada"))
    spent, wasted = course.enter(ada.person, one, 1.0, -7.5), course.enter(ada.person, one, 3.0, -7.5)
    assert "It counts for points, and costs 2 late days." in ada.read("submission", spent.pk)
    assert "so this one costs nothing" in ada.read("submission", wasted.pk)
    cost = "It costs 1 late day and 20% of its points, but only if"
    for page in (ada.read("problem", "two"), ada.post("problem", "two", file=source())):
        assert all(part in page for part in ("2 days late", cost, "1 of its 3 late days left"))
    sent = course.enter(ada.person, two, 1.0, 0)
    assert "0 of its 3 late days left" in ada.read("submission", sent.pk)
    assert course.totals() == [(1, "Ada", 14.4)]


def test_the_command_asks_at_a_terminal_before_it_sends_late(
    course, live_server, monkeypatch, tmp_path, capsys
):
    course.problem("one", STEPS, due=-0.5, late=2)
    monkeypatch.setenv("GRIDCHALLENGE_URL", live_server.url)
    monkeypatch.setenv("GRIDCHALLENGE_TOKEN", tokens.create(course.person("Ada"), "test"))
    (entry := tmp_path / "solve.c").write_bytes(b"int main;")
    for answer, count in (("\n", 0), ("y\n", 1)):
        monkeypatch.setattr("sys.stdin", type("Terminal", (io.StringIO,), {"isatty": lambda _: True})(answer))
        assert (main(["submit", str(entry)]), Submission.objects.count()) == (1 - count, count)
        said = capsys.readouterr()
        assert "It costs 10% of its points" in said.err
    assert "This entry is 1 day late" in said.out


def test_a_final_has_the_punctual_entries_and_is_repeated_if_those_change(event, organiser):
    contest = Contest(event, organiser)
    problem, ada = contest.problem, contest.person("Ada")
    first = contest.enter(ada, 0.5)
    Submission.objects.update(received_at=hours(-5))
    schedule.set_dates(problem, organiser, due_at=hours(1), late_until=hours(2))
    with pytest.raises(Refused, match="takes entries until"):
        runoffs.start(problem, "final", organiser)
    schedule.set_dates(problem, organiser, due_at=hours(-3))
    late = contest.enter(ada, 0.1)
    Submission.objects.filter(pk=late.pk).update(received_at=hours(-2))
    with pytest.raises(Refused, match="late entry"):
        nominations.nominate(ada, late)
    contest.measure("final", {first: 0.5})
    assert "takes entries until" in publishing.why_cannot_publish(event)[0]
    schedule.set_dates(problem, organiser, late_until=hours(-1.5))
    assert publishing.why_cannot_publish(event) == []
    given = extensions.grant(problem, first.team, organiser, closes_at=hours(-1.75))
    assert "Measure it again" in publishing.why_cannot_publish(event)[0]
    contest.measure("final", {late: 0.1})
    extensions.withdraw(given, organiser)
    assert "Measure it again" in publishing.why_cannot_publish(event)[0]
    given = extensions.grant(problem, first.team, organiser, closes_at=hours(-1.75))
    publishing.publish(event, organiser)
    for change in (
        lambda: extensions.withdraw(given, organiser),
        lambda: schedule.set_dates(problem, organiser, due_at=hours(-4)),
        lambda: schedule.set_late_policy(event, Policy(percent=50), organiser),
    ):
        with pytest.raises(Refused, match="are published"):
            change()


def test_nothing_in_a_final_phase_is_late(event, organiser):
    contest = Contest(event, organiser)
    contest.schedule(preliminary=(-9, -5), final=(-2, 2))
    schedule.set_dates(contest.problem, organiser, due_at=hours(-7), late_until=hours(-3))
    team = contest.team(ada := contest.person("Ada"))
    contest.problem.finalists.create(team=team)
    found = [phases.window(contest.problem, team, hours(at)) for at in (-8, -4, 0)]
    assert [(one.phase.kind, one.days_late) for one in found] == [
        *(("preliminary", 0), ("preliminary", 1), ("final", 0))
    ]
    entry = contest.enter(ada, 0.1)
    assert nominations.standing_entry(contest.problem, team) == entry


def test_an_events_lateness_takes_two_queries(course, django_assert_num_queries):
    problems = [course.problem(name, due=-2, late=2) for name in "abc"]
    people = [course.person(name) for name in ("Ada", "Bo")]
    teams = [course.extend(person, one, 1).team_id for person, one in zip(people, problems, strict=False)]
    with django_assert_num_queries(2):
        known = Deadlines(course.event)
        assert [known.days_late(one, team, course.now) for one in problems for team in teams] == [
            0,
            3,
            3,
            0,
            3,
            3,
        ]


def test_the_home_page_and_the_feed_have_a_teams_own_dates(course):
    title = "Sums; lists,\nand more"
    course.problem("past", due=-9)
    one, _ = course.problem("one", due=1, late=2, title=title), course.problem("two", due=3)
    ada, bo = (Actor(course.event, course.person(name)) for name in ("Ada", "Bo"))
    course.extend(ada.person, one, 4)
    homes = [reader.get("event").context for reader in (ada, bo)]
    assert [[(each.title, each.is_extended) for each, *_ in home["due"]] for home in homes] == [
        [("Two", False), (title, True)],
        [(title, False), ("Two", False)],
    ]
    assert "Solve “Past”" not in ada.read("event")

    def items(address):
        response = Client().get(address)
        assert response["Content-Type"].startswith("text/calendar")
        assert b"Ada" not in response.content
        found = icalendar.Calendar.from_ical(response.content).events
        return {one["uid"]: (one["summary"], round((one.start - course.now) / timedelta(1))) for one in found}

    address = urlsplit(homes[0]["calendar"])._replace(scheme="", netloc="").geturl()
    own, everyones = items(address), items(course.url("calendar"))
    assert own.keys() == everyones.keys()
    assert set(own.values()) - set(everyones.values()) == {
        (f"Due: {title}", 4),
        (f"Late entries end: {title}", 5),
    }
    for key in ("", "x", "²-", f"{address.partition('=')[2]}0", "9" * 5000):
        assert Client().get(course.url("calendar"), {"key": key}).status_code == 404
    course.event.registrations.update(state="suspended")
    assert Client().get(address).status_code == 404


def test_one_problem_with_no_dates_looks_as_simple_as_ever(team):
    pages = team.read("event") + team.read("problem", "objects") + team.read("leaderboard", "objects")
    assert not any(word in pages for word in ("Due next", "calendar.ics", "Late until", 'id="late"'))


def test_a_clone_moves_every_date_on_the_wall_clock_and_keeps_the_points(course, client, organiser):
    def utc(*parts):
        return datetime(*parts, tzinfo=UTC)

    Event.objects.update(time_zone="Europe/Berlin", starts_at=utc(2040, 3, 1, 8), ends_at=utc(2040, 5, 1))
    one = course.problem("one", STEPS, opens_at=utc(2040, 3, 2, 8), is_open=False, keeps_board=True)
    source = Event.objects.get()
    schedule.set_dates(
        source.problems.get(name="one"), None, due_at=utc(2040, 3, 24, 22), late_until=utc(2040, 3, 26, 21)
    )
    course.rules(late_days=4, late_percent=50, late_per_day=False)
    course.ask_for_report(one, 5)
    course.extend(course.person("Ada"), one, 1)
    client.force_login(organiser)
    client.post(
        reverse("event-clone", args=[source.slug]),
        {"name": "N", "slug": "n", "starts_at": "2041-10-04T09:00"},
    )
    clone = Event.objects.get(slug="n")
    copied = clone.problems.get(name="one")
    dates = [
        f"{at.astimezone(clone.zone):%d %b %H:%M}"
        for at in (copied.opens_at, copied.due_at, copied.late_until)
    ]
    assert dates == ["05 Oct 09:00", "27 Oct 23:00", "29 Oct 23:00"]
    assert (BoardRules.of(clone).late_policy, PointsScheme.of(copied)) == (
        Policy(4, 50, False),
        PointsScheme.of(one),
    )
    assert (copied.is_open, copied.report_rules.points, copied.extensions.exists()) == (True, 5, False)
    assert clone.criteria.get(problem=copied).name == "Clarity"


def test_closing_a_hidden_problem_again_does_not_show_it(course):
    problem = course.problem("one")
    course.enter(course.person("Ada"), problem, 1)
    problems.close(problem, course.organiser, hide=True)
    problems.close(problem, course.organiser)
    assert not course.event.problems.get(name="one").is_shown


def test_dates_that_an_earlier_release_let_contradict_stop_no_other_change(course, boss):
    event, shown = course.event, "%Y-%m-%dT%H:%M"
    event.starts_at, event.ends_at = (when.replace(second=30) for when in (event.starts_at, event.ends_at))
    event.save()
    late = course.day(200).replace(second=30)
    event.phases.create(kind="preliminary", opens_at=course.day(-200), closes_at=late)
    course.rules(freezes_at=late)

    def sent(**times):
        return {name: when.astimezone(event.zone).strftime(shown) for name, when in times.items()}

    settings = {"name": "Renamed", "slug": event.slug, "time_zone": event.time_zone, "use_policy": "Be kind."}
    boss.post("event-edit", **settings, **sent(starts_at=event.starts_at, ends_at=event.ends_at))
    phase = {"preliminary-opens_at": course.day(-200), "preliminary-closes_at": late}
    boss.post("schedule", visibility="members", **sent(freezes_at=late, **phase))

    assert (Event.objects.get().name, BoardRules.of(event).visibility) == ("Renamed", "members")
