"""Both routines, from the schedule to publication, through the API alone."""

import io
import zipfile

import pytest
from django.utils import timezone

from portal.contest.models import Judging, RejudgedEntry, Runoff
from testbed.models import Site
from tests.support import factories
from tests.support.contest import Contest, hours
from tests.support.free_routine import file, picture


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


def test_the_schedule_changes_in_part(contest, olga, caller):
    span = {"opens_at": hours(-2), "closes_at": hours(2)}
    olga("PATCH schedule", preliminary=span | {"quota": 5}, visibility="members")
    assert "can't open before" in olga("PATCH schedule", 422, final=span)
    assert olga("PATCH schedule", 422, final={"quota": 1}).startswith("final.opens_at: A phase needs both")
    changed = olga("PATCH schedule", preliminary={"daily_quota": 2})
    assert (changed["visibility"], changed["preliminary"]["quota"]) == ("members", 5)

    ada = caller(contest.person("Ada"))
    extension = olga(
        "POST extensions", team=contest.team(ada.person).pk, phase="preliminary", extra_entries=1
    )
    problem = ada(f"GET problems/{contest.problem.name}")
    assert (problem["window"]["left"], problem["window"]["left_today"]) == (6, 3)
    assert problem["statement"] == contest.problem.package.statement
    olga(f"DELETE extensions/{extension['id']}")
    assert ada(f"GET problems/{contest.problem.name}")["window"]["left"] == 5
    assert olga("PATCH schedule", preliminary=None)["preliminary"] is None


def test_a_problem_stays_hidden_until_it_is_open_and_the_event_has_started(contest, olga, caller):
    visitor, name = caller(None), contest.problem.name
    added = olga("POST bundled-problems/gravity")
    assert not added["open"]
    assert added["obstacle"] in olga("POST problems/gravity/open", 400)
    visitor("GET problems/gravity", 404)
    assert [each["name"] for each in visitor("GET problems")["problems"]] == [name]
    package = olga("GET problems/gravity/versions/1")
    olga("DELETE problems/gravity")
    assert olga("POST problems", form={"file": file("p.zip", package)})["name"] == "gravity"
    assert zipfile.is_zipfile(io.BytesIO(visitor(f"GET problems/{name}/kit")))
    olga(f"PATCH events/{contest.event.slug}", starts_at=hours(1))
    for path in (name, f"{name}/kit"):
        assert "when the event starts" in visitor(f"GET problems/{path}", 403)


def test_from_entries_to_published_results(contest, olga, caller):
    ada, bob = (contest.person(name) for name in ("Ada", "Bob"))
    first, second, problem = contest.enter(ada, 0.1), contest.send(bob), f"problems/{contest.problem.name}"
    Judging.objects.filter(submission=second).update(held=True, fault_message="The disk failed.")
    assert [row["fault"] for row in olga("GET held-submissions")["submissions"]] == ["The disk failed."]
    assert olga("POST held-submissions/retry") == {"count": 1}
    contest.end(second.judging, {second.pk: 0.3})

    number = olga(f"POST {problem}/rejudges", submission=first.pk)["rejudge"]["id"]
    contest.end(RejudgedEntry.objects.get(), {first.pk: 0.5})
    preview = olga(f"GET rejudges/{number}")
    assert {each["team"]: each["new_rank"] for each in preview["changes"]} == {"Ada": 2, "Bob": 1}
    olga(f"POST rejudges/{number}/apply", 400, previewed=7)
    assert olga(f"POST rejudges/{number}/apply", previewed=preview["total"])["rejudge"]["state"] == "applied"

    def measure(stage, outcomes):
        assert set(olga(f"GET {problem}/runoff-plan?stage={stage}")["submissions"]) == set(outcomes)
        number = olga(f"POST {problem}/runoffs", stage=stage)["runoff"]["id"]
        contest.end(Runoff.objects.get(pk=number), outcomes)
        return olga(f"GET runoffs/{number}")["rows"]

    best, _ = measure("promotion", {first.pk: 0.5, second.pk: 0.3})
    assert [team["name"] for team in olga(f"PUT {problem}/finalists", teams=[best["team_id"]])["teams"]] == [
        "Bob"
    ]
    assert "has not been measured" in olga("POST results/publish", 400)
    measure("final", {second.pk: 0.3})
    caller(None)("GET results/archive.zip", 403)
    assert olga("POST results/publish")["published_at"]
    assert zipfile.is_zipfile(io.BytesIO(caller(None)("GET results/archive.zip")))
    assert b"Bob" in caller(None)(f"GET {problem}/leaderboard.csv?stage=final")
    assert caller(bob)(f"GET submissions/{second.pk}/source").startswith(b"int main")

    assert olga("POST results/withdraw")["published_at"] is None
    ruling = f"teams/{best['team_id']}/disqualification"
    assert olga(f"POST {ruling}", reason="Copied")["disqualified_for"] == "Copied"
    assert "disqualified already" in olga(f"POST {ruling}", 400, reason="Again")
    assert [row["team"] for row in olga("GET leaderboard?stage=live")["rows"]] == ["Ada"]
    assert olga(f"DELETE {ruling}")["disqualified_for"] is None


def test_the_jury_judges_blind(event, olga, caller):
    ada, jo = caller(factories.participant(event, "Ada")), caller(factories.person("Jo"))
    event.jurors.add(jo.person, olga.person)
    rubric = olga("PUT free/rubric", rubric=[{"name": "Idea", "weight": 3}, {"name": "Work", "weight": 1}])
    twice = [{"id": rubric["rubric"][0]["id"], "name": name, "weight": n} for n, name in ((1, "A"), (0, "B"))]
    assert "same id" in olga("PUT free/rubric", 400, rubric=twice)
    assert "title" in ada("POST me/free-entry", 422, form={"abstract": "A"})
    ada("POST me/free-entry", form={"title": "Strips", "abstract": "A", "report": file("old.pdf", b"%PDF-1")})
    figures = [file(f"{name}.png", picture()) for name in "ab"]
    saved = ada("POST me/free-entry", form={"report": file("new.pdf", b"%PDF-2"), "figures": figures})
    number, files = saved["entry"]["id"], {each["name"]: each["id"] for each in saved["files"]}
    ada(f"DELETE free/files/{files['b.png']}")
    assert {each["name"] for each in jo(f"GET jury/entries/{number}")["files"]} == {"new.pdf", "a.png"}
    assert jo(f"GET free/files/{files['new.pdf']}") == b"%PDF-2"
    jo(f"GET free/files/{files['old.pdf']}", 404)

    def marks(*points):
        return [
            {"criterion": each["id"], "points": n} for each, n in zip(rubric["rubric"], points, strict=False)
        ]

    score = f"PUT jury/entries/{number}/score"
    assert "one for each" in jo(score, 422, marks=marks(8))
    assert "less than or equal to 10" in jo(score, 422, marks=marks(8, 11))
    jo(score, marks=marks(1, 1), feedback="Jo's words")
    assert "Give a reason" in jo(score, 400, marks=marks(8, 4))
    assert jo(score, marks=marks(8, 4), reason="Misread")["sheet"]["feedback"] == "Jo's words"

    for path in (
        "jury/entries",
        f"jury/entries/{number}",
        f"free/entries/{number}",
        "free/progress",
        "audit",
    ):
        assert "Jo's words" not in str(olga(f"GET {path}"))
    assert olga(f"GET free/entries/{number}")["result"] is None
    for path in ("free/board", "free/board.csv", "free/scores.csv", "free/people.csv"):
        olga(f"GET {path}", 403)
    olga(score, marks=marks(8, 4))
    assert len(olga(f"GET free/entries/{number}")["sheets"]) == 2

    jo(f"POST jury/entries/{number}/conflict", reason="Friend")
    jo(f"GET jury/entries/{number}", 403)
    olga(f"DELETE free/conflicts/{olga('GET free/conflicts')['conflicts'][0]['id']}")
    assert ada("GET me/free-entry")["result"] is None
    olga("PATCH free", entry_deadline=timezone.now())
    olga("POST free/publish", despite_cautions=True)
    result = ada("GET me/free-entry")["result"]
    assert (result["rank"], result["means"], result["feedback"]) == (1, [8, 4], ["Jo's words"])
    assert [row["score"] for row in caller(None)("GET free/board")["rows"]] == [result["score"]]


def test_a_final_does_not_start_with_a_site_open_that_was_to_be_closed(contest, olga):
    contest.enter(contest.person("Ada"), 0.1)
    Site.objects.update(agent_user="")
    start = f"POST problems/{contest.problem.name}/runoffs"
    assert "can't close it" in olga(start, 400, stage="final", close_site=True)
    assert not Runoff.objects.exists()


def test_a_problems_sites_are_chosen_in_the_named_event(contest, olga):
    choice = {"problem": contest.problem.name, "sites": []}
    assert "no event called other" in olga("PUT problem-sites?event=other", 404, **choice)
    assert "evnt" in olga("PUT problem-sites", 422, evnt="other", **choice)
