import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.errors import Refused
from accounts.models import AuditEntry, OutgoingMail
from portal.contest.free import jury, rubrics
from portal.contest.models import BoardRules, JuryConflict, JuryScore
from portal.contest.rules import entrants
from tests.support.free_routine import Actor, file, new_juror, new_team


def save_rubric(boss, *rows):
    """Each row is a key or "", a name and a weight."""
    data = {"form-TOTAL_FORMS": len(rows) + 1, "form-INITIAL_FORMS": sum(bool(row[0]) for row in rows)}
    for index, row in enumerate(rows):
        data |= {
            f"form-{index}-{name}": value for name, value in zip(("key", "name", "weight"), row, strict=True)
        }
    return boss.post("free-settings", save="rubric", **data)


def rubric_rows(event):
    return [(each.pk, each.name, each.weight) for each in event.criteria.all()]


def seen_by(actor, *routes):
    pages = (actor.get(*route) for route in routes)
    return [
        (page.status_code, re.sub(rb'(csrfmiddlewaretoken|form_id)" value="\w+', b"", page.content))
        for page in pages
    ]


def test_the_board_is_weighted_and_equal_scores_share_a_rank(event, juror, boss):
    first, second, third, unscored = (new_team(event, name).enter(name) for name in "ABCD")
    other = new_juror(event, "Kim Juror")
    juror.score(first, 10, 8, 6, 4)  # 2.5 + 2.4 + 1.8 + 0.6
    other.score(first, 9, 9, 9, 7)  # 8.7
    juror.score(second, 8)
    juror.score(third, 0)
    refusal = boss.post("free-publish")
    assert "Scores still to come: 4" in refusal
    assert Actor(event).get("free-board-json").status_code == 403
    boss.publish()
    assert Actor(event).board() == [(1, "A", 8.0), (1, "B", 8.0), (3, "C", 0.0)]
    assert Actor(event).read("free-board").count(">tied<") == 2
    assert "not on the board" in Actor(event, unscored.team.registrations.get().person).read("free-entry")


def test_before_publication_no_page_changes_with_others_entries_or_scores(event, team, juror, boss):
    entry, other = team.enter(), new_juror(event, "Kim Juror")
    routes = [("event",), ("free-board",), ("free-board-csv",), ("free-board-json",), ("free-entry",)]
    routes += [("free-progress",), ("free-scores", entry.pk), ("free-people-csv",), ("free-scores-csv",)]
    outsiders = [team, Actor(event)]
    before = [seen_by(actor, *routes) for actor in outsiders]
    rival = new_team(event, "Bob Rival").enter("Tiles")
    jurors_routes = [*routes, ("jury",), ("jury-score", entry.pk)]
    jurors_view = seen_by(other, *jurors_routes)
    juror.score(entry, 3, feedback="Too slow.")
    juror.score(rival, 9)
    assert JuryScore.objects.count() == 2
    assert [seen_by(actor, *routes) for actor in outsiders] == before
    assert seen_by(other, *jurors_routes) == jurors_view
    boss.publish()
    boss.post("free-withdraw")
    assert [seen_by(actor, *routes) for actor in outsiders] == before


def test_feedback_goes_to_its_team_without_the_jurors_name(event, team, juror, boss):
    rival = new_team(event, "Bob Rival")
    juror.score(team.enter(), 7, feedback="Measure <b>more</b>.")
    assert "Measure" in boss.read("free-scores", team.entry.pk)
    boss.publish()
    assert b"Measure &lt;b&gt;more" in team.get("free-entry").content
    assert "Jun Juror" not in team.read("free-entry")
    assert not any(
        "Measure" in rival.read(route) for route in ("free-board", "free-entry", "free-board-json")
    )
    told = OutgoingMail.objects.filter(subject__contains="free routine is published")
    assert [mail.recipients for mail in told] == [[team.person.email]]


def test_nothing_moves_a_published_board_until_it_is_withdrawn(event, team, juror, boss):
    assert "nothing to publish" in boss.post("free-publish", anyway="on")
    entry = team.enter()
    juror.score(entry, 7)
    boss.publish()
    juror.score(entry, 1, reason="Second thoughts")
    juror.post("jury-conflict", entry.pk)
    team.propose("Changed")
    assert "is published" in save_rubric(boss, *rubric_rows(event), ("", "Luck", 5))
    event.jurors.clear()
    assert team.board() == [(1, "Strips", 7.0)]
    boss.post("free-withdraw")
    assert boss.board() == []
    assert "Left the jury" in boss.read("free-scores", entry.pk)


def test_a_juror_never_scores_their_own_team(event, team, boss):
    entry = team.enter()
    event.jurors.add(team.person)
    assert "You have a conflict" in team.score(entry, 10)
    with pytest.raises(Refused, match="conflict"):
        jury.score(team.person, entry, {each.pk: 10 for each in rubrics.of(event)}, "")
    assert not JuryScore.objects.exists()
    assert "0 of 0" in boss.read("free-progress")


@pytest.mark.parametrize("declared_by", ["juror", "organiser"])
def test_a_score_stops_counting_once_a_conflict_is_declared(event, team, juror, boss, declared_by):
    entry = team.enter()
    juror.score(entry, 10, feedback="My best student.")
    new_juror(event, "Kim Juror").score(entry, 6)
    if declared_by == "juror":
        juror.post("jury-conflict", entry.pk, reason="I supervise her.")
    else:
        boss.post("free-conflict", juror=juror.person.pk, team=entry.team_id)
    assert boss.board() == [(1, "Strips", 6.0)]
    assert "You have a conflict" in juror.score(entry, 9)
    assert juror.get("free-file", entry.files.first().pk).status_code == 404
    boss.publish()
    assert "My best student" not in team.read("free-entry")
    boss.post("free-withdraw")
    juror.post("free-conflict-lift", JuryConflict.objects.get().pk)
    boss.post("free-conflict-lift", JuryConflict.objects.get().pk)
    assert boss.board() == [(1, "Strips", 8.0)]
    assert AuditEntry.objects.filter(action__startswith="jury.conflict", person=juror.person).count() == 2


def test_an_organiser_on_the_jury_scores_before_seeing_the_others(event, team, juror, boss):
    entry = team.enter()
    event.jurors.add(boss.person)
    juror.score(entry, 3, feedback="Too slow.")
    assert not re.search(r"\b3\.00|Too slow", boss.read("free-progress") + boss.read("free-scores", entry.pk))
    for route in ("free-board-csv", "free-board-json", "free-people-csv", "free-scores-csv"):
        assert boss.get(route).status_code == 403
    boss.score(entry, 5)
    assert ">4.00<" in boss.read("free-progress")


@pytest.mark.parametrize("mark", [-1, 11, "7.5", ""])
def test_a_mark_off_the_scale_is_refused(team, juror, mark):
    assert "field invalid" in juror.score(team.enter(), 5, 5, 5, mark)
    assert not JuryScore.objects.exists()


def test_a_juror_hears_when_the_entry_changed_after_their_score(team, juror, boss):
    juror.score(team.enter(), 5)
    team.enter(report=file("r.pdf", b"better"))
    assert "Entry changed" in juror.read("jury")
    assert "before the entry last changed: 1" in boss.read("free-progress")
    assert "is saved" in (page := juror.score(team.entry, 6, reason="A better report"))
    assert "Entry changed" not in page


def test_editing_the_rubric_loses_no_marks(event, team, juror, boss):
    one, two, three, four = (key for key, _, _ in rubric_rows(event))
    assert "is saved" in save_rubric(
        boss, (one, "Idea", 1), (two, "Speed", 1), (three, "", 1), (four, "", "")
    )
    juror.score(team.enter(), 10, 4)
    save_rubric(boss, (one, "Idea", 3), (two, "Speed", 1))
    assert boss.board() == [(1, "Strips", 8.5)]
    assert "set its weight to 0" in save_rubric(boss, (one, "Idea", 3), (two, "", 1))
    save_rubric(boss, (one, "Idea", 3), (two, "Speed", 0), ("", "Style", 1))
    assert boss.board() == []
    assert "Rubric changed" in juror.read("jury")
    juror.score(team.entry, 10, 6)
    save_rubric(boss, *((key, name, 1) for key, name, _ in rubric_rows(event)))
    assert boss.board() == [(1, "Strips", 6.67)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("", "Idea", 0)], "weight above 0"),
        ([], "weight above 0"),
        ([("", "Idea", 1), ("", "idea", 2)], "same name"),
        ([("", "Idea", "")], "Give a weight"),
        ([("", "", 3)], "Give it a name"),
        ([(999_999, "Idea", 1)], "has changed since"),
    ],
)
def test_a_rubric_that_makes_no_sense_is_refused(event, boss, rows, cause):
    before = rubric_rows(event)
    assert cause in save_rubric(boss, *rows)
    assert rubric_rows(event) == before


def test_exports_leave_out_the_disqualified_and_hold_no_formula(event, team, juror, boss):
    cheat, _ = new_team(event, "Bob Cheat"), new_team(event, "Cy Absent")
    event.registrations.filter(person=team.person).update(student_id="007")
    juror.score(team.enter("=1+1"), 7, feedback="@home")
    juror.score(cheat.enter("Copied"), 9)
    boss.publish()
    entrants.disqualify(cheat.team, "Plagiarism", boss.person)
    [row] = Actor(event).table("free-board-csv")
    assert (row["rank"], row["title"], row["Results (weight 30)"]) == ("1", "'=1+1", "7.0")
    people = [
        (each["student_id"], each["score"], each["disqualified"]) for each in boss.table("free-people-csv")
    ]
    assert people == [("007", "7.0", ""), ("", "", "Plagiarism"), ("", "", "")]
    assert [each["feedback"] for each in boss.table("free-scores-csv")] == ["'@home"]
    assert "Copied" not in juror.read("jury") + team.read("free-board")


def test_the_board_follows_the_events_visibility(event, team, juror, boss):
    visitor, rival = Actor(event), new_team(event, "Bob Rival")
    juror.score(team.enter(), 7)
    boss.publish()

    def shown(actor):
        pages = (actor.get(route).content for route in ("free-board", "free-board-csv", "free-board-json"))
        score = re.compile(rb"\b7\.0")  # Not the end of a timestamp's seconds.
        return {(b"Alice" in page, b"Strips" in page, bool(score.search(page))) for page in pages}

    assert shown(visitor) == {(True, True, True)}
    BoardRules.objects.update_or_create(event=event, defaults={"visibility": "members"})
    assert (shown(visitor), shown(rival)) == ({(False, False, False)}, {(True, True, True)})
    BoardRules.objects.update(visibility="pseudonymous")
    assert shown(visitor) == shown(rival) == {(False, False, True)}
    assert team.board() == boss.board() == [(1, "Strips", 7.0)]


def test_more_entries_take_no_more_queries(event, team, juror, boss):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            for actor, route in ((boss, "free-progress"), (boss, "free-people-csv"), (juror, "jury")):
                actor.read(route)
        return len(captured)

    juror.score(team.enter(), 5)
    few = queries()
    for name in "BCD":
        juror.score(new_team(event, name).enter(), 5)
        new_team(event, f"Proposer {name}").propose()
    assert queries() == few


def test_a_changed_mark_needs_a_reason_which_organisers_read(boss, team, juror):
    entry = team.enter()
    juror.score(entry, 5)
    assert "Give a reason for the change (Results: 5 to 8)" in juror.score(entry, 5, 5, 8, 5)
    assert "is saved" in juror.score(entry, 5, 5, 8, 5, reason="I ran the code")
    assert "(Results: 5 to 8): I ran the code" in boss.read("free-scores", entry.pk)
    logged = AuditEntry.objects.get(action="jury.mark_changed")
    assert (logged.actor, logged.detail) == (juror.person, f"Free entry {entry.pk}")
