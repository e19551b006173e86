"""A form that was opened before someone else's change doesn't undo it."""

import pytest

from accounts.people import registrations
from portal.contest.free import rubrics
from portal.contest.models.practice import PracticeRun
from tests.support import factories
from tests.support.contest import Contest
from tests.support.forms import Tab, tab
from tests.support.free_routine import file, new_juror

CODE = b"int main(void) { return 0; }"


def test_attaching_a_report_keeps_a_rewritten_text(team):
    team.propose("First draft", "Rough\nnotes")
    first = tab(team, "abstract", "free-entry")
    tab(team, "abstract", "free-entry").send(title="Final", abstract="Polished")
    assert "is saved" in first.send(abstract="Rough\r\nnotes", report=file("r.pdf")).text
    assert (team.entry.title, team.entry.abstract, team.entry.has_report) == ("Final", "Polished", True)


@pytest.mark.parametrize("was_entered", [True, False])
def test_a_clash_shows_both_texts_and_the_second_save_decides(team, was_entered):
    if was_entered:
        team.propose("Strips", "Rough")
    first = tab(team, "abstract", "free-entry")
    team.propose("Strips", "Theirs")
    first.send(title="Strips", abstract="Mine", report=file("r.pdf"))
    assert "someone changed this to “Theirs” after you opened the page" in first.text
    assert (first.values["abstract"], team.entry.abstract, team.entry.has_report) == ("Mine", "Theirs", False)
    first.send()
    assert (team.entry.abstract, team.entry.has_report) == ("Mine", True)


@pytest.mark.parametrize("is_mistyped_first", [False, True])
def test_marks_for_a_replaced_report_leave_the_entry_changed(team, event, is_mistyped_first):
    entry, juror = team.enter(), new_juror(event, "Jun Juror")
    page = tab(juror, "feedback", "jury-score", entry.pk)
    marks = {f"mark_{criterion.pk}": "7" for criterion in rubrics.of(event)}
    team.enter(report=file("second.pdf"))
    if is_mistyped_first:
        page.send(**dict.fromkeys(marks, "70"))
    assert "it is for an earlier version" in page.send(**marks).text
    assert "Entry changed" in juror.read("jury")
    page.send()
    assert "Entry changed" not in juror.read("jury")
    assert "Scored" in juror.read("jury")


def test_two_organisers_edit_different_parts_of_a_site(boss, site, event):
    first, second = (Tab(boss.client, "/sites/alpha/edit/", "institution") for _ in range(2))
    second.send(enabled=None, events=None, mode="approve")
    first.send(institution="Example University")
    site.refresh_from_db()
    assert (site.institution, site.enabled, site.mode) == ("Example University", False, "approve")
    assert not site.events.exists()


def test_a_new_time_zone_stays_with_its_times(boss, event):
    first, second = (tab(boss, "time_zone", "event-edit") for _ in range(2))
    second.send(time_zone="Asia/Tokyo")
    event.refresh_from_db()
    expected = ("Renamed", "Asia/Tokyo", event.starts_at, event.ends_at)
    first.send(name="Renamed")
    event.refresh_from_db()
    assert (event.name, event.time_zone, event.starts_at, event.ends_at) == expected


def test_a_stale_rubric_is_refused_once(boss, event):
    first, second = (tab(boss, "form-0-name", "free-settings") for _ in range(2))
    second.send(**{"form-0-name": "", "form-4-name": "Speed", "form-4-weight": "10"})
    assert "Speed (10)" in first.send(**{"form-1-weight": "50"}).text
    assert event.criteria.filter(name="Speed").exists()
    assert "The rubric is saved" in first.send().text
    assert dict(event.criteria.values_list("name", "weight")) == {
        "Originality": 25,
        "Use of the grid": 50,
        "Results": 30,
        "Presentation": 15,
    }


def test_a_stale_approval_reinstates_nobody(boss, event):
    row = registrations.register(factories.person("Ada"), event, "")
    page = tab(boss, "decision", "people")
    registrations.approve(row, boss.person)
    registrations.suspend(row, boss.person, "Mining")
    assert "has become suspended" in page.send().text
    assert event.registrations.get().state == "suspended"


def test_a_stale_choice_of_finalists_is_refused_once_and_keeps_its_ticks(boss, event):
    contest = Contest(event, boss.person)
    ada, bob = contest.person("Ada"), contest.person("Bob")
    entries = [contest.enter(ada, 0.1), contest.enter(bob, 0.2)]
    runoff = contest.measure("promotion", dict(zip(entries, (0.1, 0.2), strict=True)))
    mine, theirs = (str(entry.team_id) for entry in entries)
    first, second = (tab(boss, "promote", "runoff", runoff.pk) for _ in range(2))
    second.send(team=theirs)
    assert "someone changed the finalists to “Bob”" in first.send(team=mine).text
    assert [str(each.team_id) for each in contest.problem.finalists.all()] == [theirs]
    first.send()
    assert [str(each.team_id) for each in contest.problem.finalists.all()] == [mine]


@pytest.fixture
def like_it(team, site, event):
    asked = {
        "type": "single",
        "seconds": "120",
        "memory_mb": "1024",
        "arguments": "-n 5",
        "environment": "A=1",
    }
    tab(team, "job", "practice-start").send(file=file("solve.c", CODE), **asked)
    run = PracticeRun.objects.get()
    PracticeRun.objects.update(state="done")
    return Tab(team.client, f"/events/{event.slug}/practice/new/?like={run.pk}", "job")


def run_with(page, description, **changes):
    page.send(file=file("solve.c", CODE), job=file("job.rsl", description), **changes)
    run = PracticeRun.objects.exclude(state="done").get()
    return run.count, run.time_limit, run.memory_mb, run.arguments, run.environment


JOB = b"&(jobType=multiple)(count=2)(maxWallTime=1)(maxMemory=128)(environment=(B 2))"


def test_a_job_description_replaces_what_was_copied_from_an_earlier_run(like_it):
    assert run_with(like_it, JOB) == (2, 60, 128, ["-n", "5"], {"A": "1", "B": "2"})


def test_what_is_typed_beats_a_job_description_and_says_so(like_it):
    assert run_with(like_it, JOB, seconds="45")[:3] == (2, 45, 128)
    assert "Its time limit in seconds, 60, is not used: you gave 45." in like_it.text
