"""Further rounds for the places that matter, on boards, in downloads and in archives."""

import csv
import functools
import io
import json
import zipfile

import pytest

from portal.cli.main import main
from portal.contest.formats import ranking, results_archive
from portal.contest.formats.problems.manifests import PackageError
from portal.contest.judging import runoffs
from portal.contest.models import Runoff
from portal.contest.results import archiving, publishing
from portal.contest.rules import entrants
from portal.contest.rules.visibility import Audience
from tests.support import cases
from tests.support.contest import Contest
from tests.support.people import browser, text

FIRST = {"Ada": 1, "Bo": 1.01, "Cy": 1.02, "Di": 1.03, "Ed": 1.2}
# The machine is slower by now, so every contender's time is worse than Ed's.
FURTHER = {"Ada": 1.55, "Bo": 1.5, "Cy": [1.52, 1.62], "Di": 2}


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


@pytest.fixture
def entries(contest):
    return {name: contest.enter(contest.person(name), time) for name, time in FIRST.items()}


def measure(contest, entries, further, stage="final", **options):
    by_entry = ({entries[name]: time for name, time in each.items()} for each in (FIRST, further))
    return contest.measure(stage, *by_entry, **options)


def archived(contest):
    content = archiving.archive(Audience.of(contest.organiser, contest.event)).content
    return json.loads(zipfile.ZipFile(io.BytesIO(content)).read("results.json"))


def verified(document):
    rows = results_archive.verify(io.BytesIO(results_archive.pack(document).content))["boards"][-1]["rows"]
    return [(row["rank"], row["team"], row["contender"]) for row in rows]


def test_further_rounds_decide_and_every_form_of_the_board_says_why(
    contest, entries, client, tmp_path, capsys
):
    measure(contest, entries, FURTHER)
    publishing.publish(contest.event, contest.organiser)
    rows = client.get("/api/v1/leaderboard").json()["rows"]
    assert [(row["rank"], row["team"], row["seconds"], row["first_seconds"]) for row in rows] == [
        *[(1, "Bo", 1.5, 1.01), (2, "Ada", 1.55, 1), (2, "Cy", 1.57, 1.02), (4, "Di", 2, 1.03)],
        (5, "Ed", 1.2, None),
    ]
    assert [len(row["rounds"]) for row in rows] == [40] * 4 + [10]
    assert [row["reason"] for row in rows] == [
        "",
        "Behind Bo, whose time is 3.2% lower, and which won 40 of the 40 rounds."
        " That is too many for chance.",
        "Tied with Ada, whose time is 1.3% lower. A better rank takes over 2%.",
        "Behind Ada, whose time is 22.5% lower. Over 5% is never a tie.",
        "Behind the contenders, whose times in the first 10 rounds were lower."
        " A slower time above it is from other rounds, so the two don't compare.",
    ]
    page = client.get(contest.url("leaderboard", "objects"))
    assert all(row["reason"] in text(page) for row in rows)
    strips = page.text.split('<ul class="strips">')[1:]
    assert [one.count("<circle") for one in strips] == [4 * 40, 5 * 10]
    sheet = client.get(contest.url("leaderboard-csv", "objects")).content.decode("utf-8-sig")
    last = list(csv.DictReader(io.StringIO(sheet)))[-1]
    assert (last["reason"], last["round_10"], last["round_40"]) == (rows[-1]["reason"], "1.2", "")
    assert rows[-1]["reason"] in browser(contest.organiser).get(contest.url("results-grading")).text
    assert "made it a contender" in text(browser(entries["Bo"].person).get(entries["Bo"].get_absolute_url()))
    (tmp_path / "results.zip").write_bytes(client.get(contest.url("results-archive")).content)
    assert main(["verify", str(tmp_path / "results.zip")]) == 0
    assert "tied, contender" in (printed := capsys.readouterr().out)
    assert "They don't compare" in printed


def test_a_tie_for_too_few_wins_says_so(contest, entries):
    final = measure(contest, entries, {"Ada": [0.97, 0.97, 1.1], "Bo": 1, "Cy": 2, "Di": 3})
    said = "3.0% lower, but which won 27 of the 40 rounds. A better rank takes 28 wins, or over 5%."
    assert said in text(browser(contest.organiser).get(final.get_absolute_url()))


def test_verify_checks_the_further_rounds_and_who_had_them(contest, entries):
    measure(contest, entries, FURTHER)
    document = archived(contest)
    assert [(rank, is_one) for rank, _, is_one in verified(document)] == [
        *[(1, True), (2, True), (2, True), (4, True), (5, False)]
    ]

    def refused(change, said):
        altered = json.loads(json.dumps(document))
        change(altered["problems"][0]["runoffs"][0]["entries"])
        with pytest.raises(results_archive.VerificationError, match=said):
            verified(altered)

    refused(lambda own: own[0].pop("further"), "not of the contenders")
    refused(lambda own: own[4].update(further=own[0]["further"]), "not of the contenders")
    refused(lambda own: own[0]["further"]["rounds"].pop(), "don't bear out")
    refused(lambda own: own[1]["further"]["rounds"][3].update(seed="mine"), "own input in round 14")
    refused(lambda own: own[0]["further"].update(package_sha256="0"), "another package")
    refused(lambda own: own[3].update(further=own[1]["further"]), "the samples give")


def test_a_contender_that_fails_or_is_disqualified_takes_no_place(contest, entries):
    measure(contest, entries, FURTHER | {"Ada": "wrong_answer"})
    entrants.disqualify(entries["Bo"].team, "Copied.", contest.organiser)
    assert verified(archived(contest)) == [(1, "Cy", True), (2, "Di", True), (3, "Ed", False)]


def test_the_further_rounds_begin_again_without_a_team_that_kept_breaking_them(contest, entries):
    outcomes = {entry.pk: entry.seconds for entry in entries.values()}
    final = contest.step(runoffs.start(contest.problem, "final", contest.organiser, close_site=False))
    contest.end(final.pieces.get(), outcomes)
    assert contest.end(final, state="rejected").held
    entrants.disqualify(entries["Ada"].team, "It breaks the node.", contest.organiser)
    runoffs.retry(final, contest.organiser)
    contest.end(final, outcomes)
    assert [(team, is_one) for _, team, is_one in verified(archived(contest))] == [
        *[("Bo", True), ("Cy", True), ("Di", True), ("Ed", False)]
    ]


def test_a_disqualification_in_the_further_rounds_moves_the_place_that_they_settle(contest):
    times = {"Ada": 1, "Bo": 1.01, "Cy": 2, "Di": 2.01}
    entries = [contest.enter(contest.person(name), time) for name, time in times.items()]
    outcomes = {entry.pk: entry.seconds for entry in entries}
    promotion = contest.step(runoffs.start(contest.problem, "promotion", contest.organiser, promoted=1))
    contest.end(promotion.pieces.get(), outcomes)
    assert contest.step(promotion).pieces.last().entries == [entry.pk for entry in entries[:2]]
    for entry in entries[:2]:
        entrants.disqualify(entry.team, "They shared their code.", contest.organiser)
    contest.end(promotion, outcomes, {entries[3].pk: 1.8})
    assert verified(archived(contest)) == [(1, "Di", True), (2, "Cy", True)]


@pytest.mark.parametrize(("promoted", "contenders"), [(4, 0), (2, 4)])
def test_a_promotion_settles_the_last_place_that_goes_on(contest, entries, promoted, contenders):
    client, form = browser(contest.organiser), {"minutes": 30, "promoted": promoted}
    client.post(contest.url("runoff-start", "objects", "promotion"), form)
    promotion = contest.end(Runoff.objects.get(), {entry.pk: entry.seconds for entry in entries.values()})
    assert sum(is_one for *_, is_one in verified(archived(contest))) == contenders
    assert client.get(promotion.get_absolute_url()).context["top"] == str(promoted)


@pytest.mark.parametrize("further", [0, 7])
def test_a_problem_sets_its_own_numbers_of_rounds(event, organiser, further):
    contest = Contest(event, organiser, cases.package(f"[rounds]\nfinal = 4\nfurther = {further}\n"))
    outcomes = {contest.enter(contest.person(name), 1): time for name, time in (("Ada", 1), ("Bo", 1.04))}
    final = contest.measure("final", outcomes)
    assert [piece.rounds for piece in final.pieces.all()] == [4, 7][: 1 + bool(further)]
    # Four wins of four could be chance, and seven of seven hardly.
    assert [rank for rank, *_ in verified(archived(contest))] == [1, 2 if further else 1]


def test_too_few_further_rounds_are_refused():
    with pytest.raises(
        PackageError, match=r"rounds\.further must be 0, or a whole number from 3 to 400, not 2"
    ):
        cases.package("[rounds]\nfurther = 2\n")


def test_a_final_from_before_further_rounds_shares_an_archive_with_a_later_one(contest, entries):
    earlier = runoffs.start(contest.problem, "promotion", contest.organiser)
    Runoff.objects.update(rules=2, further_rounds=0)
    contest.end(earlier, {entry.pk: entry.seconds for entry in entries.values()})
    document = archived(contest)
    assert (document["version"], "rounds" in document["problems"][0]["runoffs"][0]) == (2, False)
    assert [rank for rank, *_ in verified(document)] == [1, 1, 1, 4, 5]
    measure(contest, entries, FURTHER)
    assert (archived(contest)["version"], verified(archived(contest))[0]) == (3, (1, "Bo", True))


def test_an_archive_from_before_equal_times_joined_the_contenders_still_verifies(contest, monkeypatch):
    times = {contest.enter(contest.person(f"Team {number}"), 1): 1 for number in range(11)}
    assert runoffs.plan(contest.problem, "final").jobs > 1
    with monkeypatch.context() as earlier:
        earlier.setattr(ranking, "contenders", functools.partial(ranking.contenders, most=0))
        contest.measure("final", times)
    assert {(rank, is_contender) for rank, _, is_contender in verified(archived(contest))} == {(1, False)}
