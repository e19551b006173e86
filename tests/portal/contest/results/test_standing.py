"""The standing's sums, and that what a process keeps of it is never stale."""

from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.models import Team
from portal.contest.boards import standing
from portal.contest.formats.points import Scheme
from portal.contest.models import BoardRevision, Disqualification, Phase, Problem, Submission
from portal.contest.models.reports import ReportRules
from portal.contest.rules.visibility import Audience
from tests.support.course import RIGHT, STEPS, TO_BEST


def test_totals_add_up_each_problems_best_entry_and_equal_totals_share_a_rank(course):
    zoe, ada, bob, eve = map(course.person, ("Zoe", "Ada", "Bob", "Eve"))
    one, two = course.problem("one", RIGHT, STEPS), course.problem("two", TO_BEST)
    for person, problem, seconds in [
        (zoe, one, 3),
        (zoe, one, 1),
        (ada, two, 1),
        (bob, one, 9),
        (bob, two, 3),
    ]:
        course.enter(person, problem, seconds)
    course.enter(eve, one, "wrong_answer")
    course.enter(eve, course.problem("unscored"), 1)

    assert course.totals() == [(1, "Ada", 10), (1, "Zoe", 10), (3, "Bob", 5.33)]
    assert [row.tied for row in course.standing().rows] == [True, True, False]
    assert course.standing().most == 20


def test_late_days_go_where_they_save_most_and_serve_a_problems_report_too(course):
    ada = course.person("Ada")
    course.rules(late_days=2, late_percent=25)
    second = course.problem("second", STEPS, due=-20, late=-10)
    first = course.problem("first", STEPS, due=-40, late=-30)
    course.ask_for_report(first, 4)
    course.enter(ada, second, 1, day=-19.5)
    course.enter(ada, first, 1, day=-39.5)
    assert course.totals() == [(1, "Ada", 16)]

    course.report(ada, first, 10, day=-38.5)

    cells = [course.standing().cell(each, course.team(ada).pk) for each in (first, second)]
    assert [(cell.points, cell.days_spent) for cell in cells] == [(11, 1), (8, 1)]


def test_the_best_team_is_on_time_and_not_disqualified(course):
    ada, bob, eve = map(course.person, ("Ada", "Bob", "Eve"))
    problem = course.problem("one", TO_BEST, due=-40, late=-30)
    course.enter(ada, problem, 4)
    course.enter(bob, problem, 1, day=-39.5)
    course.enter(eve, problem, 2)
    Disqualification.objects.create(team=course.team(eve))

    assert course.totals() == [(1, "Ada", 10), (2, "Bob", 9)]


CHANGES = {
    "a verdict": lambda c: c.enter(c.bob, c.one, 0.5),
    "a rejudge": lambda c: Submission.objects.filter(pk=c.best.pk).update(verdict="crashed", seconds=None),
    "a deleted entry": lambda c: c.best.delete(),
    "a name": lambda c: Team.objects.filter(pk=c.best.team_id).update(name="Another"),
    "a disqualification": lambda c: Disqualification.objects.create(team=c.best.team),
    "an extension": lambda c: c.extend(c.bob, c.one, -35),
    "a due date": lambda c: Problem.objects.filter(pk=c.one.pk).update(due_at=c.day(-35)),
    "a phase": lambda c: Phase.objects.bulk_create(
        Phase(event=c.event, kind=kind, opens_at=c.day(start), closes_at=c.day(start + 30))
        for kind, start in (("preliminary", -69), ("final", -39))
    ),
    "the cost of lateness": lambda c: c.rules(late_percent=50),
    "the budget": lambda c: c.rules(late_days=5),
    "the rules": lambda c: c.give_points(c.one, RIGHT),
    "first rules": lambda c: c.give_points(c.unscored, RIGHT),
    "released marks": lambda c: ReportRules.objects.update(released_at=c.now),
    "a hidden problem": lambda c: Problem.objects.filter(pk=c.one.pk).update(is_open=False),
    "a freeze": lambda c: c.rules(freezes_at=c.day(-45)),
    "pseudonyms": lambda c: c.rules(visibility="pseudonymous"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_kept_standing_follows(course, change):
    course.bob, course.unscored = course.person("Bob"), course.problem("unscored")
    course.one = course.problem("one", TO_BEST, due=-40, late=-30)
    course.best = course.enter(course.person("Ada"), course.one, 1)
    course.enter(course.bob, course.one, 2, day=-38.5)
    course.enter(course.bob, course.unscored, 2)
    course.ask_for_report(course.one, 5, released=False)
    course.report(course.bob, course.one, 6)
    before = course.totals()

    CHANGES[change](course)

    kept = course.totals()
    standing._keeper.cache_clear()
    assert before != kept == course.totals()


def test_queries_grow_with_neither_teams_nor_problems_and_a_verdict_reads_one_team(course):
    def counts():
        standing._keeper.cache_clear()
        found = []
        for change in (None, None, lambda: course.enter(people[0], problems[0], 1)):
            change and change()
            with CaptureQueriesContext(connection) as queries:
                course.standing()
            found.append(len(queries))
        return found

    people, problems, seen = [], [], []
    for size in (1, 4):
        people += [course.person(f"Student {size}{n}") for n in range(size)]
        for problem in [course.problem(f"p{size}{n}", STEPS, due=-40, late=-30) for n in range(size)]:
            problems.append(problem)
            course.ask_for_report(problem, 5)
            for person in people:
                course.enter(person, problem, 3)
                course.report(person, problem, 5)
                course.extend(person, problem, -35)
        seen.append(counts())
    assert seen[0] == seen[1]

    other = course.team(people[1]).pk
    untouched = course.standing().cell(problems[-1], other)
    course.enter(people[0], problems[-1], 0.5)
    assert course.standing().cell(problems[-1], other) is untouched


def test_a_preview_changes_nothing(course):
    ada, one, two = course.person("Ada"), course.problem("one", RIGHT), course.problem("two", is_open=False)
    course.enter(ada, one, 1)
    course.enter(ada, two, 3)
    organiser, scheme = Audience.of(course.organiser, course.event), Scheme.read({"rules": [STEPS]})

    previews = [standing.preview(organiser, each, scheme).totals[course.team(ada).pk] for each in (one, two)]

    assert previews == [Decimal(8), Decimal(6)]
    assert course.totals() == [(1, "Ada", 2)]


def test_revisions_go_with_their_problem(course):
    problem = course.problem("one", RIGHT)
    course.enter(course.person("Ada"), problem, 1).delete()
    rows = BoardRevision.objects.filter(problem_id=problem.pk)
    assert rows.exists()

    problem.delete()

    assert not rows.exists()
