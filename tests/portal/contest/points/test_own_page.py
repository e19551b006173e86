"""What a participant reads about their points."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.models import Event
from tests.support.course import RIGHT, STEPS, TO_BEST
from tests.support.people import browser, text


def own(course, person):
    return text(browser(person).get(course.url("my-points")))


def test_the_page_accounts_for_every_point(course):
    course.rules(late_days=1, late_percent=10)
    first = course.problem("first", RIGHT, STEPS, due=-20, late=-10)
    second = course.problem("second", STEPS, due=10)
    course.problem("third", RIGHT, due=20)
    course.ask_for_report(first, 20)
    ann = course.person("Ann")
    on_time, late = course.enter(ann, first, 3), course.enter(ann, first, 1.5, day=-17.5)
    course.report(ann, first, 7)
    course.enter(ann, second, 2.5)
    course.enter(ann, second, "")
    page = own(course, ann)
    for said in (
        "26 of 40 First 22 of 30 Second 4 of 8 Third 0 of 2",
        "Late days left: 0.",
        f"Entry {late.pk} counts, with 8 points.",
        f"Entry {late.pk} is 3 days late, which costs 1 late day and 20% of its points.",
        f"the best on-time entry, {on_time.pk}, has only 6. −2",
        "2 points for being right. Right. 2 of 2",
        "4 points for 4 s or less; 8 points for 2 s or less. 1.5 s. 8 of 8",
        "Report 14 of 20 Clarity weight 1 mark 7/10",
        "Next step: A time of 2 s would add 4 points.",
        "1 entry waits for a verdict.",
        "No entry has been judged yet. 2 points for being right.",
    ):
        assert said in page
    assert course.totals() == [(1, "Ann", 26)]

    entries = [text(browser(ann).get(entry.get_absolute_url())) for entry in (on_time, late)]
    assert (
        f"It earns 6 of 10 points Entry {late.pk} counts for the team instead, with 8 points." in entries[0]
    )
    assert "It earns 10 of 10 points, before the cost of lateness This entry counts" in entries[1]
    assert "An entry can earn 10 points 2 points for being right." in text(
        browser(ann).get(first.get_absolute_url())
    )


def test_marks_that_are_not_released_and_hidden_problems_are_not_shown(course):
    problem, ann = course.problem("first", RIGHT), course.person("Ann")
    course.problem("secret", RIGHT, is_open=False)
    course.ask_for_report(problem, 20, released=False)
    course.report(ann, problem, 7)
    page = own(course, ann)
    assert "0 of 22" in page
    assert "Its marks are not out yet" in page
    assert ("7/10" in page, "Secret" in page) == (False, False)


def test_a_freeze_shows_ones_own_entries_and_hides_a_rivals(course, office):
    problem, ann, bob = course.problem("first", TO_BEST), course.person("Ann"), course.person("Bob")
    course.rules(freezes_at=course.day(-10))
    course.enter(bob, problem, 2)
    entry = course.enter(ann, problem, 4, day=-5)

    def pages():
        return own(course, ann), text(browser(ann).get(entry.get_absolute_url()))

    before = pages()
    assert all(
        "4 s, and the best team's time is 2 s. The entry takes 2 × as long. 2 s would earn 10 points. 5 of 10"
        in one
        for one in before
    )
    course.enter(bob, problem, 1, day=-4)
    assert pages() == before
    assert "2.5 of 10" in text(office.get(course.url("team-points", course.team(ann).pk)))


def test_without_points_no_page_speaks_of_them(course):
    problem, ann = course.problem("first"), course.person("Ann")
    entry = course.enter(ann, problem, 1)
    for url in (problem.get_absolute_url(), entry.get_absolute_url()):
        page = browser(ann).get(url).content.decode()
        assert ('id="points"' in page, course.url("my-points") in page) == (False, False)


def test_its_queries_do_not_grow_with_problems(course):
    ann, counts = course.person("Ann"), []
    client = browser(ann)
    for names in ("a", "bcd"):
        for name in names:
            problem = course.problem(name, STEPS, due=5)
            course.ask_for_report(problem, 5)
            course.enter(ann, problem, 3)
            course.report(ann, problem, 5)
        with CaptureQueriesContext(connection) as queries:
            client.get(course.url("my-points"))
        counts.append(len(queries))
    assert counts[1] <= counts[0]


def test_it_says_where_late_days_went_and_what_an_unmarked_report_will_need(course):
    course.rules(late_days=2, late_percent=100)
    first, second = (
        course.problem("first", RIGHT, due=-20, late=-10),
        course.problem("second", STEPS, due=-0.5, late=5),
    )
    course.ask_for_report(first, 20, released=False)
    ann = course.person("Ann")
    course.report(ann, first, 7, day=-18.5)
    for page in (own(course, ann), text(browser(ann).get(second.get_absolute_url()))):
        assert "Late reports will need 2 late days once they are marked." in page

    course.enter(ann, first, 1, day=-18.5)
    page = text(browser(ann).get(second.get_absolute_url()))
    assert "It takes late days from another problem if that raises the team's total" in page
    assert "Late reports" not in page

    course.enter(ann, second, 1, day=-0.1)
    assert "8 of 30 First 0 of 22 Second 8 of 8" in own(course, ann)
    assert own(course, ann).count("More late days would raise these points") == 1


def test_the_rules_are_shown_with_the_statements(course):
    course.problem("first", STEPS)
    ann = course.person("Ann")
    Event.objects.update(starts_at=course.day(1))
    assert "2 s or less" not in own(course, ann)


def test_an_organiser_is_warned_until_the_standing_has_no_names(course, office):
    course.problem("first")
    for visibility, who in (("public", "Anyone, with no login,"), ("members", "Every participant")):
        course.rules(visibility=visibility)
        for route in ("setup-points", "setup-report"):
            assert f"{who} can read each team's name and points" in text(
                office.get(course.url(route, "first"))
            )
    course.rules(visibility="pseudonymous")
    assert "choose pseudonyms" not in text(office.get(course.url("setup-points", "first")))
