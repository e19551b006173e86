"""What may go on a board: no disturbed time, no lucky copy, and no time from other hardware."""

import io

import pytest
from django.urls import reverse

from accounts.errors import Refused
from accounts.models import OutgoingMail
from accounts.people import tokens
from portal.contest.boards import boards, nominations
from portal.contest.formats import results_archive
from portal.contest.judging import first_verdict, rejudging, runoffs
from portal.contest.models import RunoffPiece
from portal.contest.results import archiving, publishing
from portal.contest.rules.visibility import Audience
from testbed.jobs import waiting
from testbed.models import Site
from tests.support.contest import INTRUDER, Contest, result

DISTURBED = {"status": "fault", "fault": {"kind": "disturbed", "message": f"Not quiet: {INTRUDER}."}}
SMALLER = {"cpus": 1}
UPGRADED = {"toolchain": {"c": "gcc 14.2"}}


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


def end(contest, row, entry, outcome, **changes):
    """End the row's job with a time, on a node whose result differs by `changes`."""
    job = contest.step(row).run.leader
    reported = result(job, {entry.pk: outcome}) | {"toolchain": {"c": "gcc 12.2"}} | changes
    row = contest.end(row, state="done", result=reported)
    entry.refresh_from_db()
    return row


def enter(contest, person, seconds, **changes):
    entry = contest.send(person)
    end(contest, entry.judging, entry, seconds, **changes)
    return entry


def live(contest):
    rows = boards.live(contest.problem, Audience.of(contest.organiser, contest.event)).rows
    return [row.result.seconds for row in rows]


def mail_about(text):
    return [mail for mail in OutgoingMail.objects.all() if text in mail.subject]


def test_a_disturbed_entry_waits_and_only_the_organiser_hears_who_disturbs_it(contest, client):
    ada = contest.person("Ada")
    first, second = contest.send(ada), contest.send(ada)
    for entry in (first, second, first, first, first):
        row = contest.end(entry.judging, state="done", result=DISTURBED)
        assert (row.held, row.faults, row.due_at is not None) == (False, 0, True)
    (told,) = mail_about("to be quiet")
    assert (told.recipients, INTRUDER in told.body) == ([contest.organiser.email], True)
    client.force_login(ada)
    page = client.get(first.get_absolute_url()).text
    assert ("Waiting for a quiet node" in page, INTRUDER in page) == (True, False)
    client.force_login(contest.organiser)
    assert INTRUDER in client.get(contest.url("results")).text
    end(contest, first.judging, first, 0.3)
    assert live(contest) == [0.3]


def test_a_final_that_stays_disturbed_is_held_and_cannot_be_published(contest):
    enter(contest, contest.person("Ada"), 0.3)
    final = runoffs.start(contest.problem, "final", contest.organiser, close_site=False)
    held = [
        contest.end(final, state="done", result=DISTURBED).held for _ in range(RunoffPiece.most_disturbed)
    ]
    assert held == [False] * 4 + [True]
    with pytest.raises(Refused, match="being measured"):
        publishing.publish(contest.event, contest.organiser)


@pytest.mark.parametrize("tolerates_load", [False, True])
def test_a_disturbed_round_counts_only_on_a_site_that_tolerates_load(contest, client, tolerates_load):
    entry = contest.send(contest.person("Ada"))
    reported = result(contest.step(entry.judging).run.leader, {entry.pk: 0.3}) | {
        "tolerates_load": tolerates_load
    }
    reported["entries"][str(entry.pk)]["rounds"][2]["clean"] = False
    contest.end(entry.judging, state="done", result=reported)
    assert live(contest) == [0.3] * tolerates_load
    page = client.get(contest.url("leaderboard", contest.problem.name)).text
    assert ("however busy its machine is" in page) == tolerates_load
    assert client.get("/api/v1/leaderboard").json()["tolerates_load"] == tolerates_load


def test_only_a_lab_site_can_be_set_to_tolerate_load(contest, client):
    login = {"Authorization": f"Bearer {tokens.create(contest.organiser, 'test')}"}

    def ask():
        body = {"tolerates_load": True}
        return client.patch("/api/v1/sites/alpha", body, "application/json", headers=login).status_code

    assert ask() == 403
    Site.objects.update(is_lab=True)
    assert (ask(), Site.objects.get().tolerates_load) == (200, True)


@pytest.mark.parametrize(
    ("stage", "site", "closes"),
    [("final", {}, True), ("promotion", {}, False), ("final", {"agent_user": ""}, False)],
)
def test_a_final_closes_a_site_that_the_portal_manages(contest, client, stage, site, closes):
    enter(contest, contest.person("Ada"), 0.3)
    Site.objects.update(**site)
    client.force_login(contest.organiser)
    form = client.get(contest.url("runoff-start", contest.problem.name, stage)).context["form"]
    assert form.initial["close_site"] is closes
    assert runoffs.start(contest.event.problems.get(), stage, contest.organiser).closes_site is closes


def test_a_retried_entry_keeps_its_place_in_the_queue(contest):
    first, *others = (contest.send(contest.person(name)) for name in ("Ada", "Bo", "Cy"))
    contest.step(first.judging)
    behind = [contest.step(entry.judging).run.leader for entry in others]
    contest.end(first.judging, state="lost", submitted_at=first.received_at)
    again = contest.step(first.judging).run.leader
    assert waiting.in_turn(contest.problem.site) == [again, *behind]


def test_a_narrow_gain_is_measured_again_and_only_that_counts(contest):
    ada = contest.person("Ada")
    enter(contest, ada, 1.0)
    lucky = enter(contest, ada, 0.95)
    assert (lucky.verdict, live(contest)) == ("", [1.0])
    assert "measured again" in first_verdict.progress(lucky)
    end(contest, lucky.judging, lucky, 1.01)
    assert (len(lucky.times), lucky.seconds, lucky.report["first_seconds"]) == (10, 1.01, 0.95)
    assert [len(enter(contest, ada, seconds).times) for seconds in (1.2, 0.9)] == [5, 5]
    assert len(enter(contest, contest.person("Bo"), 0.89).times) == 5
    assert results_archive.verify(
        io.BytesIO(archiving.archive(Audience.of(contest.organiser, contest.event)).content)
    )["verified"]


def test_a_rejudge_gives_copies_no_more_luck_than_sending_them_did(contest):
    ada = contest.person("Ada")
    copies = [enter(contest, ada, 1.0) for _ in range(2)]
    rejudge = rejudging.begin(contest.problem, contest.organiser)
    first, second = rejudge.entries.all()
    end(contest, first, copies[0], 1.0)
    assert end(contest, second, copies[1], 0.95).verdict == ""
    end(contest, second, copies[1], 0.99)
    rejudging.apply(rejudge, contest.organiser)
    assert live(contest) == [0.99]


def test_the_latest_entry_that_is_about_as_fast_as_the_best_is_the_nominee(contest):
    ada = contest.person("Ada")
    _, latest, slow = (enter(contest, ada, seconds) for seconds in (1.0, 1.04, 1.06))
    enter(contest, contest.person("Bo"), 0.5)
    assert nominations.standing_entry(contest.problem, latest.team) == latest
    assert latest in nominations.field(contest.problem, "final")
    nominations.nominate(ada, slow)
    assert nominations.standing_entry(contest.problem, latest.team) == slow


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (SMALLER, "1 × Some CPU in place of 2 × Some CPU"),
        ({"cpu": "New CPU"}, "2 × New CPU in place of 2 × Some CPU"),
        (UPGRADED, "gcc 14.2 in place of gcc 12.2"),
    ],
)
def test_a_changed_site_shares_no_board_with_the_old_one(contest, client, change, named):
    old = enter(contest, contest.person("Ada"), 0.5)
    new = contest.send(contest.person("Bo"))
    held = [end(contest, new.judging, new, 0.1, **change).held for _ in range(3)]
    assert (held, live(contest)) == ([False, False, True], [0.5])
    assert named in mail_about("have changed")[0].body
    client.force_login(contest.organiser)
    page = client.get(contest.url("results")).text
    assert (named in page, "rejudge every entry" in page) == (True, True)

    rejudge = rejudging.begin(contest.problem, contest.organiser)
    for row, entry, seconds in zip(rejudge.entries.all(), (old, new), (0.2, 0.1), strict=True):
        end(contest, row, entry, seconds, **change)
    assert named in client.get(reverse("rejudge", args=[contest.event.slug, rejudge.pk])).text
    rejudging.apply(rejudge, contest.organiser)
    enter(contest, contest.person("Cy"), 0.3, **change)
    enter(contest, contest.person("Di"), 0.4)
    assert live(contest) == [0.1, 0.2, 0.3]


def test_one_rejudged_entry_has_to_fit_the_board_too(contest):
    entry = enter(contest, contest.person("Ada"), 0.5)
    enter(contest, contest.person("Bo"), 0.6)
    row = rejudging.begin(contest.problem, contest.organiser, only=entry).entries.get()
    assert end(contest, row, entry, 0.1, **UPGRADED).fault_kind == "platform"


def test_a_board_with_no_times_takes_any_platform_and_learns_new_languages(contest):
    enter(contest, contest.person("Ada"), "crashed", **SMALLER)
    enter(contest, contest.person("Bo"), 0.1)
    enter(contest, contest.person("Cy"), 0.2, toolchain={"java": "javac 17"})
    enter(contest, contest.person("Di"), 0.3, toolchain={"java": "javac 21"})
    assert live(contest) == [0.1, 0.2]


def test_a_rejudge_of_the_only_time_cannot_bring_other_cpus_to_a_board_that_has_grown(contest):
    entry = enter(contest, contest.person("Ada"), 0.5)
    rejudge = rejudging.begin(contest.problem, contest.organiser, only=entry)
    end(contest, rejudge.entries.get(), entry, 0.1, cpu="New CPU")
    enter(contest, contest.person("Bo"), 0.4)
    with pytest.raises(Refused, match="other CPUs"):
        rejudging.apply(rejudge, contest.organiser)


def test_a_copy_that_is_no_faster_buys_no_second_final(contest):
    ada = contest.person("Ada")
    final = contest.measure("final", {enter(contest, ada, 1.0): 1.0})
    enter(contest, ada, 1.04)
    assert publishing.why_cannot_publish(contest.event) == []
    enter(contest, ada, 0.5)
    assert nominations.is_outdated(final)


@pytest.mark.parametrize("stage", ["promotion", "final"])
def test_a_stored_measurement_that_counts_a_disturbed_round_decides_nothing(contest, stage):
    entry = enter(contest, contest.person("Ada"), 1.0)
    measured = contest.measure(stage, {entry: 1.0}).entries.get()
    measured.report["rounds"][3]["clean"] = False
    measured.save()
    decide = {
        "promotion": lambda: nominations.promote(contest.problem, [entry.team_id], contest.organiser),
        "final": lambda: publishing.publish(contest.event, contest.organiser),
    }
    with pytest.raises(Refused, match="counts a disturbed round"):
        decide[stage]()
