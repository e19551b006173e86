"""What an appeal would turn on: entries that a measurement missed, and archives that were tampered with."""

import contextlib
import hashlib
import io
import json
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.errors import Refused
from accounts.models import AuditEntry, Event
from accounts.people import teams, tokens
from portal.contest.boards import nominations
from portal.contest.formats import results_archive
from portal.contest.formats.problems import packages
from portal.contest.free import entries, jury, rubrics, scoreboard
from portal.contest.judging import first_verdict, rejudging, runoffs
from portal.contest.models import Problem, Submission, storage
from portal.contest.organising import notices, problems
from portal.contest.results import archiving, publishing
from portal.contest.rules import entrants, extensions
from portal.contest.rules.visibility import Audience
from portal.workflows import erasure
from tests.support import factories
from tests.support.contest import Contest, hours


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


def hold(contest, person):
    entry = contest.send(person)
    assert contest.end(entry.judging, state="rejected").held
    return entry


def rejudge(contest, outcomes, **change):
    """An outcome of None is a job that the site refuses."""
    begun = rejudging.begin(contest.problem, contest.organiser, **change)
    for each in begun.entries.all():
        outcome = outcomes[each.submission]
        contest.end(each, {each.submission_id: outcome}, **({} if outcome else {"state": "rejected"}))
    return begun


def verified(contest):
    content = archiving.archive(Audience.of(contest.organiser, contest.event)).content
    return results_archive.verify(io.BytesIO(content))["boards"]


@pytest.mark.parametrize("stage", ["promotion", "final"])
@pytest.mark.parametrize("cause", ["late", "late and held", "released", "reinstated", "won its appeal"])
def test_nothing_is_decided_by_a_measurement_that_an_entry_had_no_chance_in(contest, stage, cause):
    ada, organiser = contest.person("Ada"), contest.organiser
    first, other = contest.enter(ada, 0.2), contest.enter(contest.person("Bo"), 0.3)
    failed = contest.enter(ada, "time_limit")
    held = hold(contest, ada) if cause == "released" else None
    if cause == "reinstated":
        entrants.disqualify(other.team, "Copied.", organiser)
    runoff = runoffs.start(contest.problem, stage, organiser, without_held=True)
    assert not nominations.is_outdated(contest.end(runoff, {first.pk: 0.2, other.pk: 0.3}))
    if cause == "late":
        contest.enter(ada, 0.1)
    elif cause == "late and held":
        hold(contest, ada)
    elif cause == "released":
        first_verdict.retry(contest.event, organiser)
        contest.end(held.judging, {held.pk: 0.1})
    elif cause == "reinstated":
        entrants.reinstate(other.team, organiser)
    else:
        rejudging.apply(rejudge(contest, {failed: 0.1}, only=failed), organiser)
    decide = {
        "promotion": lambda: nominations.promote(contest.problem, {first.team_id}, organiser),
        "final": lambda: publishing.publish(contest.event, organiser),
    }
    with pytest.raises(Refused, match="Measure it again"):
        decide[stage]()


def test_a_new_nomination_or_a_luckier_rejudge_buys_no_second_draw(contest):
    ada = contest.person("Ada")
    best, second = contest.enter(ada, 0.1), contest.enter(ada, 0.2)
    promotion = contest.measure("promotion", {best: 0.1})
    nominations.nominate(ada, second)
    assert not nominations.is_outdated(promotion)
    nominations.nominate(ada, second, chosen=False)
    contest.measure("final", {best: 0.1})
    rejudging.apply(rejudge(contest, {best: 0.2, second: 0.1}), contest.organiser)
    assert publishing.why_cannot_publish(contest.event) == []


def test_a_held_entry_is_left_out_of_a_final_only_on_the_organisers_word(contest, client):
    contest.enter(contest.person("Ada"), 0.1)
    hold(contest, contest.person("Bo"))
    client.force_login(contest.organiser)
    url = contest.url("runoff-start", "objects", "final")
    assert "Release them, or go without them" in client.post(url, {"minutes": 5}).text
    assert not contest.problem.runoffs.exists()
    client.post(url, {"minutes": 5, "without_held": "on"})
    assert "without 1 held" in AuditEntry.objects.get(action="runoff.started").detail


@pytest.mark.parametrize("moves", [False, True])
def test_one_held_entry_does_not_block_a_rejudge_or_keep_a_time_from_elsewhere(contest, client, moves):
    ada, bo = (contest.enter(contest.person(name), time) for name, time in (("Ada", 0.1), ("Bo", 0.2)))
    begun = rejudge(contest, {ada: None, bo: 0.3}, site=contest.site("beta") if moves else None)
    previewed = [
        (change.team.name, change.new_seconds) for change in rejudging.changes(begun) if change.new_rank
    ]
    client.force_login(contest.organiser)
    assert "without the 1 held entry" in client.post(begun.get_absolute_url(), {"apply": 2}, follow=True).text
    client.post(begun.get_absolute_url(), {"apply": 2, "without_held": "on"})
    board = [(row["team"], row["seconds"]) for row in verified(contest)[0]["rows"]]
    assert board == previewed == [("Ada", 0.1), ("Bo", 0.3)][moves:]
    assert first_verdict.retry(contest.event, contest.organiser) == moves
    if moves:
        assert contest.end(ada.judging, {ada.pk: 0.4}).run.leader.site.name == "beta"
        assert Submission.objects.get(pk=ada.pk).seconds == 0.4


def test_an_erased_team_does_not_hold_up_the_final(contest):
    ada, bo = (contest.enter(contest.person(name), 0.1) for name in ("Ada", "Bo"))
    hold(contest, ada.person)
    Event.objects.update(starts_at=hours(-2000), ends_at=hours(-1000))
    erasure.erase(ada.person, contest.organiser)
    assert not first_verdict.held(contest.event).exists()
    contest.measure("final", {bo: 0.1})
    publishing.publish(contest.event, contest.organiser)
    assert [len(board["rows"]) for board in verified(contest)] == [2, 1]


def test_an_erased_team_keeps_its_time_through_a_rejudge(contest):
    ada, bo = (contest.enter(contest.person(name), 0.1) for name in ("Ada", "Bo"))
    Event.objects.update(starts_at=hours(-2000), ends_at=hours(-1000))
    erasure.erase(ada.person, contest.organiser)
    for change in ({"only": ada}, {"site": contest.site("beta")}):
        with pytest.raises(Refused, match="erased"):
            rejudging.begin(contest.problem, contest.organiser, **change)
    rejudging.apply(rejudge(contest, {bo: 0.3}), contest.organiser)
    assert dict(contest.problem.submissions.values_list("pk", "seconds")) == {ada.pk: 0.1, bo.pk: 0.3}


def test_a_private_key_in_a_question_is_not_kept(contest, client, tmp_path):
    factories.ssh_key(tmp_path / "id")
    secret = (tmp_path / "id").read_text()
    client.force_login(contest.person("Ada"))
    page = client.post(contest.url("questions"), {"text": f"Why doesn't this log me in?\n{secret}"}).text
    assert "private key" in page
    assert secret.splitlines()[2] not in page
    assert not contest.event.questions.exists()


def test_a_hidden_problem_needs_no_final_and_is_not_in_the_archive(contest):
    contest.measure("final", {contest.enter(contest.person("Ada"), 0.1): 0.1})
    site, contest.problem = (
        contest.problem.site,
        problems.add(contest.event, packages.bundled()["gravity"], None),
    )
    Problem.objects.update(site=site)
    contest.enter(contest.person("Only Here"), 0.1)
    assert "has not been measured" in publishing.why_cannot_publish(contest.event)[0]
    problems.close(contest.problem, contest.organiser, hide=True)
    publishing.publish(contest.event, contest.organiser)
    content = archiving.archive(Audience.of(None, contest.event)).content
    text = zipfile.ZipFile(io.BytesIO(content)).read("results.json").decode()
    assert [word in text for word in ("objects", "gravity", "Only Here")] == [True, False, False]


def test_an_organiser_can_hand_out_the_free_routines_board_under_pseudonyms(contest, client):
    event, organiser, report = contest.event, contest.organiser, SimpleUploadedFile("report.pdf", b"%PDF")
    contest.schedule(visibility="pseudonymous")
    event.jurors.add(organiser)
    entry = entries.submit(contest.person("Ada Byron"), event, "Byron's way", "Abstract", report=report)
    jury.score(organiser, entry, {each.pk: 5 for each in rubrics.of(event)}, "Good.")
    scoreboard.publish(event, organiser, despite_cautions=True)
    client.force_login(organiser)
    for url in map(contest.url, ("free-board", "free-board-csv", "free-board-json")):
        assert ["Byron" in client.get(url + query).text for query in ("", "?as=others")] == [True, False]
    page = client.get(contest.url("free-board"), {"as": "others"}).text
    assert f"{contest.url('free-board-csv')}?as=others" in page


def test_no_extension_is_promised_once_the_results_are_out(contest):
    entry = contest.enter(contest.person("Ada"), 0.1)
    contest.schedule(final=(-2, -1))
    contest.measure("final", {entry: 0.1})
    publishing.publish(contest.event, contest.organiser)
    with pytest.raises(Refused, match="published"):
        extensions.grant(contest.event.phases.get(), entry.team, contest.organiser, closes_at=hours(1))


def test_a_rejudge_of_nothing_cannot_undo_a_later_switch(contest):
    begun = rejudging.begin(contest.problem, contest.organiser, site=contest.site("beta"))
    validation = contest.problem.versions.get().validations.create(
        site=contest.site("gamma"), has_passed=True
    )
    problems.switch(validation, contest.organiser)
    with pytest.raises(Refused, match="already discarded"):
        rejudging.apply(begun, contest.organiser)


@pytest.mark.parametrize("routine", ["regular", "free"])
@pytest.mark.parametrize("change", ["team changed", "disqualified"])
def test_who_may_enter_is_checked_again_when_the_upload_is_stored(contest, monkeypatch, routine, change):
    Event.objects.update(max_team_size=2)
    ada, bo, store = contest.person("Ada"), contest.person("Bo"), storage.Incoming.store

    def store_meanwhile(upload):
        if change == "disqualified":
            entrants.disqualify(contest.team(ada), "Copied.", contest.organiser)
        else:
            teams.move(contest.event.registrations.get(person=ada), contest.team(bo), None)
        return store(upload)

    monkeypatch.setattr(storage.Incoming, "store", store_meanwhile)
    report = SimpleUploadedFile("report.pdf", b"%PDF")
    send = {
        "regular": lambda: contest.send(ada),
        "free": lambda: entries.submit(ada, contest.event, "Title", "Abstract", report=report),
    }
    with pytest.raises(Refused, match=change):
        send[routine]()
    assert not contest.event.teams.filter(is_fixed=True).exists()


def test_identical_bytes_get_no_second_draw_under_another_suffix_of_their_language(contest):
    ada = contest.person("Ada")
    sent = {contest.send(ada, b"int main() {}", name) for name in ("a.cpp", "b.cc", "c.cxx", "d.CPP")}
    assert len(sent) == 1


@pytest.fixture
def document(contest):
    ada, bo = (contest.enter(contest.person(name), 0.1) for name in ("Ada", "Bo"))
    contest.measure("promotion", {ada: 0.1, bo: 0.2})
    nominations.promote(contest.problem, {ada.team_id, bo.team_id}, contest.organiser)
    contest.measure("final", {ada: 0.2, bo: 0.1})
    contest.measure("final", {ada: 0.1, bo: 0.2})
    content = archiving.archive(Audience.of(contest.organiser, contest.event)).content
    return json.loads(zipfile.ZipFile(io.BytesIO(content)).read("results.json"))


def verify(content):
    return results_archive.verify(io.BytesIO(content))


def test_verify_refuses_samples_from_the_wrong_measurement(document):
    (problem,) = document["problems"]
    for part, name, value, said in [
        (problem["runoffs"][1], "counts", True, "a later one replaced it"),
        (problem["runoffs"][2], "stage", "Final", "no stage called"),
        (problem, "finalists", [1], "not a finalist"),
        (problem["runoffs"][2]["entries"][0]["result"], "package_sha256", "0" * 64, "another package"),
    ]:
        old, part[name] = part[name], value
        with pytest.raises(results_archive.VerificationError, match=said):
            verify(results_archive.pack(document).content)
        part[name] = old


def test_verify_refuses_what_it_does_not_check_and_overlooks_litter(document):
    def packed(text, *others):
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            archive.writestr("results/results.json", text)
            archive.writestr("results/SHA256SUMS", hashlib.sha256(text.encode()).hexdigest())
            for name in others:
                archive.writestr(name, "")
        return output.getvalue()

    text = json.dumps(document)
    assert verify(packed(text, "results/", "results/.DS_Store", "__MACOSX/results/._results.json"))[
        "verified"
    ]
    with pytest.raises(results_archive.VerificationError, match=r"winners\.csv is no part"):
        verify(packed(text, "results/winners.csv"))
    with pytest.raises(results_archive.VerificationError, match="given twice"):
        verify(packed(text.replace('"rank": 2', '"rank": 1, "rank": 2')))


def test_damage_is_named_or_leaves_the_ranks_as_they_were(document):
    def ranks(content):
        return [[row["rank"] for row in board["rows"]] for board in verify(content)["boards"][:2]]

    def places(part):
        for key in list(part) if isinstance(part, dict) else range(min(1, len(part))):
            yield part, key
            if isinstance(part[key], dict | list):
                yield from places(part[key])

    whole = results_archive.pack(document).content
    damaged = [
        whole[:at] + b"\xff" + whole[at + 1 :] for at in [*range(60), *range(len(whole) - 280, len(whole))]
    ]
    for part, key in places(document):
        old = part[key]
        for part[key] in (None, "x", [[]], 10**400):
            damaged.append(results_archive.pack(document).content)
        part[key] = old
    for content in damaged:
        with contextlib.suppress(results_archive.VerificationError):
            assert ranks(content) == [[1, 1], [1, 2]]


def test_no_page_makes_more_queries_as_the_event_grows(contest, client):
    event, organiser, outcomes, counts = contest.event, contest.organiser, {}, []
    event.jurors.add(organiser)
    client.force_login(organiser)
    header = {"Authorization": f"Bearer {tokens.create(organiser, 'test')}"}
    for size in (1, 3):
        for _ in range(size):
            person = contest.person(f"Person {len(outcomes)}")
            outcomes[contest.enter(person, 0.1)] = 0.1
            hold(contest, person)
            notices.ask(person, event, "Why?")
            report = SimpleUploadedFile("report.pdf", b"%PDF")
            free = entries.submit(person, event, "Title", "Abstract", report=report)
            jury.score(organiser, free, {each.pk: 5 for each in rubrics.of(event)}, "Good.")
        runoff = runoffs.start(contest.problem, "final", organiser, without_held=True)
        contest.end(runoff, {entry.pk: time for entry, time in outcomes.items()})
        begun = rejudge(contest, dict.fromkeys(Submission.objects.all(), "crashed"))
        urls = [
            "/api/v1/submissions",
            event.get_absolute_url(),
            runoff.get_absolute_url(),
            begun.get_absolute_url(),
        ]
        urls += [contest.url("runoff-start", "objects", "final"), contest.url("leaderboard-csv", "objects")]
        urls += map(contest.url, ("submissions", "results", "results-grading", "results-archive", "rulings"))
        urls += map(contest.url, ("questions", "jury", "free-progress", "free-board-csv"))
        counts.append([])
        for url in urls:
            with CaptureQueriesContext(connection) as queries:
                assert client.get(url, headers=header).status_code == 200
            counts[-1].append(len(queries))
        rejudging.discard(begun, organiser)
        runoff.entries.all().delete()
        runoff.delete()
    assert [url for url, few, many in zip(urls, *counts, strict=True) if many > few] == []
