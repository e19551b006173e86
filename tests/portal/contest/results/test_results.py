"""Boards, finals, exports and the archive, as each reader gets them."""

import csv
import hashlib
import io
import json
import re
import sys
import zipfile

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.errors import Refused
from accounts.people import tokens
from portal.cli.main import main
from portal.contest.boards import nominations
from portal.contest.formats import results_archive
from portal.contest.judging import runoffs
from portal.contest.models import BoardRules
from portal.contest.results import archiving, publishing
from portal.contest.rules import entrants
from portal.contest.rules.visibility import Audience, pseudonym
from tests.support import factories, manual
from tests.support.contest import Contest, hours

BOARDS = ("leaderboard", "leaderboard-csv", "leaderboard-json")


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


@pytest.fixture
def published(contest):
    people = [contest.person(name) for name in ("Ada Byron", "=Bo()", "Cy Twombly", "Di Prima")]
    entries = [contest.enter(person, 0.1 + index / 10) for index, person in enumerate(people)]
    contest.measure("final", dict(zip(entries, [0.101, 0.1, 0.3, "crashed"], strict=True)))
    publishing.publish(contest.event, contest.organiser)
    return entries


def rows(client, **query):
    return [(row["rank"], row["team"]) for row in client.get("/api/v1/leaderboard", query).json()["rows"]]


def test_the_final_shares_ranks_and_a_disqualified_team_takes_no_place(contest, published, client):
    assert rows(client) == [(1, "=Bo()"), (1, "Ada Byron"), (3, "Cy Twombly")]
    board = client.get("/api/v1/leaderboard").json()
    assert (board["provisional"], board["rows"][0]["speedup"], board["unranked"][0]["verdict"]) == (
        False,
        2,
        "crashed",
    )
    entrants.disqualify(published[1].team, "Copied.", contest.organiser)
    assert rows(client) == [(1, "Ada Byron"), (2, "Cy Twombly")]


def test_a_freeze_changes_nothing_that_a_rival_can_read(contest, client):
    ada, bo = contest.person("Ada"), contest.person("Bo")
    early, slow = contest.enter(ada, 0.2), contest.enter(bo, 0.3)
    contest.schedule(freezes_at=timezone.now())
    client.force_login(ada)
    header = {"Authorization": f"Bearer {tokens.create(ada, 'test')}"}
    urls = [
        contest.url(name, "objects") + stage
        for name in BOARDS
        for stage in ("", "?stage=promotion", "?stage=final")
    ]
    urls += [contest.url(name) for name in ("submissions", "results-archive")]
    urls += [contest.url("problem", "objects"), "/api/v1/leaderboard", "/api/v1/submissions", "/status/"]

    def read():
        return [re.sub(r'value="\w{64,65}"', "", client.get(url, headers=header).text) for url in urls]

    before = read()
    fast = contest.enter(bo, 0.1)
    contest.measure("promotion", {early: 0.2, fast: 0.1})
    nominations.promote(contest.problem, {fast.team_id, early.team_id}, contest.organiser)
    contest.measure("final", {fast: 0.1, early: 0.2})
    assert read() == before
    assert fast.pk != slow.pk + 1 or slow.pk != early.pk + 1
    publishing.publish(contest.event, contest.organiser)
    assert rows(client, stage="live") == [(1, "Bo"), (2, "Ada")]


def test_the_queue_is_not_counted_aloud_during_a_freeze(contest, client):
    contest.step((entry := contest.send(ada := contest.person("Ada"))).judging)
    type(contest.problem.site.health).objects.update(seen="ok", checked_at=timezone.now())
    contest.event.sites.update(host_key=factories.ssh_key())
    client.force_login(ada)
    assert "Next in line" in client.get(entry.get_absolute_url()).text
    contest.schedule(freezes_at=hours(-1))
    page = client.get(entry.get_absolute_url()).text
    assert "Queued for alpha." in page
    assert "in line" not in page


def test_promotion_nomination_and_the_final_phase(contest):
    contest.schedule(preliminary=(-3, 1), final=(2, 3))
    ada, bo = contest.person("Ada"), contest.person("Bo")
    best, steady, other = contest.enter(ada, 0.1), contest.enter(ada, 0.2), contest.enter(bo, 0.3)
    assert "takes entries until" in runoffs.plan(contest.problem, "promotion").why_cannot_start
    assert runoffs.plan(contest.problem, "promotion").entries == [best, other]
    nominations.nominate(ada, steady)
    with pytest.raises(Refused, match="team's members"):
        nominations.nominate(bo, best)
    contest.schedule(preliminary=(-3, -2), final=(-1, 1))
    promotion = contest.measure("promotion", {steady: 0.2, other: 0.3})
    assert len(promotion.pieces.get().run.leader.spec["seeds"]) == 10
    nominations.promote(contest.problem, {best.team_id}, contest.organiser)
    with pytest.raises(Refused, match="is for finalists"):
        contest.send(bo)
    better = contest.enter(ada, 0.05)
    assert (better.phase, runoffs.plan(contest.problem, "final").entries) == ("final", [better])
    with pytest.raises(Refused, match="has not been measured"):
        publishing.publish(contest.event, contest.organiser)


@pytest.mark.parametrize("ending", ["done", "cancelled", "held"])
def test_a_closed_site_is_waited_for_and_always_reopened(contest, ending):
    entry = contest.enter(contest.person("Ada"), 0.1)
    runoff = contest.step(runoffs.start(contest.problem, "final", contest.organiser, close_site=True))
    closures = contest.problem.site.closures
    assert (runoff.pieces.get().run, closures.get().reopened_at) == (None, None)
    closures.update(confirmed_at=timezone.now())
    if ending == "cancelled":
        runoffs.cancel(contest.step(runoff), contest.organiser)
    else:
        contest.end(runoff, {entry.pk: 0.1}, **({"state": "rejected"} if ending == "held" else {}))
    assert closures.get().reopened_at


def test_the_organiser_hears_of_a_final_that_misses_a_standing_entry(contest, client):
    contest.measure("final", {contest.enter(contest.person("Ada"), 0.1): 0.1})
    client.force_login(contest.organiser)
    assert "didn't measure" not in client.get(contest.url("results")).text
    contest.enter(contest.person("Bo"), 0.2)
    assert "didn't measure" in client.get(contest.url("results")).text


def test_the_schedule_is_read_in_the_events_zone_and_checked(contest, client):
    contest.event.time_zone = "Asia/Tokyo"
    contest.event.save()
    client.force_login(contest.organiser)
    day = f"{hours(72):%Y-%m-%d}"
    good = {
        "visibility": "public",
        "preliminary-opens_at": f"{day}T09:00",
        "preliminary-closes_at": f"{day}T18:00",
    }
    for change, said in [
        ({"preliminary-closes_at": ""}, "needs both times"),
        ({"preliminary-closes_at": f"{day}T08:00"}, "close after it opens"),
        ({"preliminary-opens_at": "2001-01-01T00:00"}, "outside the event"),
        ({"final-opens_at": f"{day}T17:00", "final-closes_at": f"{day}T19:00"}, "before the preliminary"),
    ]:
        assert said in client.post(contest.url("schedule"), good | change).text
    assert not contest.event.phases.exists()
    client.post(contest.url("schedule"), good)
    assert contest.event.phases.get().opens_at.isoformat() == f"{day}T00:00:00+00:00"
    extension = {"extension-team": contest.team(contest.person("Ada")).pk, "extend": ""}
    extension |= {"extension-phase": "preliminary", "extension-closes_at": f"{day}T20:00"}
    assert "20:00 JST" in client.post(contest.url("rulings"), extension, follow=True).text


def test_members_only_and_pseudonyms_hold_in_every_export(contest, published, client):
    urls = [*(contest.url(name, "objects") for name in BOARDS), "/api/v1/leaderboard"]
    BoardRules.objects.update(visibility="members")
    assert {client.get(url).status_code for url in [*urls, contest.url("results-archive")]} == {403}
    header = {"Authorization": f"Bearer {tokens.create(published[0].person, 'test')}"}
    assert client.get(urls[-1], headers=header).status_code == 200
    BoardRules.objects.update(visibility="pseudonymous")
    archive = zipfile.ZipFile(io.BytesIO(client.get(contest.url("results-archive")).content))
    texts = [client.get(url, {"stage": stage}).text for url in urls for stage in ("live", "final")]
    for text in [*texts, archive.read("results.json").decode()]:
        assert pseudonym(published[0].team) in text
        assert not re.search("Byron|Twombly|Prima|gcmallory", text)


def test_the_organisers_downloads(contest, published, client):
    contest.event.registrations.filter(person=published[2].person).update(student_id="S-42")
    client.force_login(contest.organiser)
    sheet = list(
        csv.DictReader(io.StringIO(client.get(contest.url("results-grading")).content.decode("utf-8-sig")))
    )
    assert [(row["name"], row["student_id"], row["objects_final_rank"]) for row in sheet] == [
        *[("'=Bo()", "", "1"), ("Ada Byron", "", "1"), ("Cy Twombly", "S-42", "3"), ("Di Prima", "", "")]
    ]
    assert "1,'=Bo(),0.1," in client.get(contest.url("leaderboard-csv", "objects")).text
    sources = zipfile.ZipFile(
        io.BytesIO(b"".join(client.get(contest.url("results-sources")).streaming_content))
    )
    hashes = {
        hashlib.sha256(sources.read(name)).hexdigest() for name in sources.namelist() if name != "index.csv"
    }
    assert hashes == {entry.sha256 for entry in published}


def test_a_board_makes_no_more_queries_as_it_grows(contest, client):
    counts = []
    for size in (1, 6):
        for number in range(size):
            contest.enter(contest.person(f"Team {size} {number}"), 0.1 + number)
        with CaptureQueriesContext(connection) as queries:
            client.get(contest.url("leaderboard", "objects"))
        counts.append(len(queries))
    assert counts[1] <= counts[0]


def test_verify_recomputes_the_ranking_without_django(contest, published, tmp_path):
    archive = archiving.archive(Audience.of(None, contest.event))
    (tmp_path / "EVENT-results.zip").write_bytes(archive.content)
    program = "import sys; sys.modules['django'] = None; from portal.cli.main import main; sys.exit(main())"
    line = manual.command("ranking.md", "gridchallenge verify").given(
        {"SHA256": f"{archive.fingerprint} --json"}
    )
    final = json.loads(line.run(tmp_path, None, program=(sys.executable, "-c", program)))["boards"][-1]
    assert [(row["rank"], row["team"]) for row in final["rows"]] == [
        (1, "=Bo()"),
        (1, "Ada Byron"),
        (3, "Cy Twombly"),
    ]


def test_verify_names_what_is_wrong_with_an_archive(contest, published):
    archive = archiving.archive(Audience.of(None, contest.event))
    text = zipfile.ZipFile(io.BytesIO(archive.content)).read("results.json")

    def repacked(old, new):
        assert old in text
        return results_archive.pack(json.loads(text.replace(old, new))).content

    edited = io.BytesIO()
    with zipfile.ZipFile(edited, "w") as output:
        output.writestr("results.json", text + b" ")
        output.writestr("SHA256SUMS", archive.fingerprint)
    for content, said in [
        (archive.content[:-40], "not a whole zip"),
        (archive.content[:200] + b"\0\0\0\0" + archive.content[204:], "not a whole zip"),
        (edited.getvalue(), "altered or damaged"),
        (repacked(b'"rank": 3', b'"rank": 2'), "Cy Twombly has rank 2 at 0.3 s, but the samples give rank 3"),
        (repacked(b'"version": 3', b'"version": 4'), "version 4"),
        (repacked(b'"chance_per_mille": 11', b'"chance_per_mille": 500'), "other ranking rules"),
        (repacked(b'"seconds": 0.101', b'"seconds": NaN'), "not a positive number"),
        (repacked(b'"live_board"', b'"board"'), "lacks 'live_board'"),
    ]:
        with pytest.raises(results_archive.VerificationError, match=said):
            results_archive.verify(io.BytesIO(content))
    with pytest.raises(results_archive.VerificationError, match="not the archive that you expect"):
        results_archive.verify(io.BytesIO(repacked(b"Ada Byron", b"Eve")), archive.fingerprint)


def test_the_commands(live_server, contest, monkeypatch, tmp_path, capsys):
    ada = contest.person("Ada")
    entry = contest.enter(ada, 0.125, content=b"int main;")
    monkeypatch.setenv("GRIDCHALLENGE_URL", live_server.url)
    monkeypatch.setenv("GRIDCHALLENGE_TOKEN", tokens.create(ada, "test"))
    (tmp_path / "again.c").write_bytes(b"int main;")

    def run(*arguments):
        assert main([str(each) for each in arguments]) == 0
        return capsys.readouterr().out

    said = run("submit", tmp_path / "again.c", "--wait")
    assert all(part in said for part in ("sent this very file", entry.sha256, "accepted: median 0.1250 s"))
    assert "seed" not in run("submit", tmp_path / "again.c", "--json")
    nominate = manual.command("ranking.md", "gridchallenge nominate").given({"ID": entry.pk})
    assert run(*nominate.arguments) == f"Entry {entry.pk} stands for your team.\n"
    (listed,) = json.loads(run("submissions", "--json"))["submissions"]
    assert [listed[name] for name in ("id", "verdict", "seconds", "nominated")] == [
        entry.pk,
        "accepted",
        0.125,
        True,
    ]
    assert run("leaderboard").splitlines()[1].split() == ["1", "Ada", "0.125", "1.6"]
    assert main(["leaderboard", "--stage", "final"]) == 1
    assert "no final board" in capsys.readouterr().err
