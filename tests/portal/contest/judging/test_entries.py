"""Receiving and judging entries: phases, quotas, repeats, faults and rejudges."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection

from accounts.errors import Refused
from portal.contest.judging import first_verdict, rejudging
from portal.contest.models import Phase
from portal.contest.rules import entrants, extensions, phases, schedule
from testbed.models import Job
from tests.support import factories
from tests.support.contest import INTRUDER, Contest, hours


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


def test_identical_bytes_keep_their_first_result_and_cost_nothing(contest):
    contest.schedule(preliminary=(-1, 1), quota=2)
    ada = contest.person("Ada")
    first = contest.send(ada, b"int main;")
    assert contest.send(ada, b"int main;", "renamed.c") == first
    contest.end(first.judging, {first.pk: [0.5, 0.1, 0.3, 0.9, 0.2]})
    assert contest.send(ada, b"int main;", "other_language.cpp") != first
    assert contest.send(ada, b"int main;").seconds == 0.3
    assert contest.send(contest.person("Bo"), b"int main;").verdict == ""
    with pytest.raises(Refused, match="used all its entries"):
        contest.send(ada)


def test_concurrent_uploads_share_one_quota(transactional_db, contest):
    contest.schedule(preliminary=(-1, 1), quota=3)
    ada = contest.person("Ada")

    def send(_):
        try:
            return bool(contest.send(ada))
        except Refused:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(send, range(8))) == contest.problem.submissions.count() == 3


def test_a_phase_closes_on_the_instant_and_an_extension_moves_that_for_one_team(contest):
    contest.schedule(preliminary=(-2, -1), quota=1)
    phase, ada, bo = contest.event.phases.get(), contest.person("Ada"), contest.person("Bo")
    assert (
        phases.window(contest.problem, contest.team(bo), phase.closes_at - timedelta(microseconds=1)).left
        == 1
    )
    for at, said in ((phase.closes_at, "closed on"), (hours(-3), "opens on")):
        with pytest.raises(Refused, match=said):
            phases.window(contest.problem, contest.team(bo), at)
    extensions.grant(phase, contest.team(ada), contest.organiser, closes_at=hours(1), extra_entries=1)
    assert [contest.send(ada).phase for _ in range(2)] == ["preliminary"] * 2
    with pytest.raises(Refused, match="closed on"):
        contest.send(bo)


def test_a_day_ends_at_midnight_in_the_events_zone(organiser):
    contest = Contest(factories.event(time_zone="Asia/Tokyo"), organiser)
    contest.schedule(preliminary=(-1, 100), daily_quota=1)
    entry = contest.send(contest.person("Ada"))
    midnight = (entry.received_at.astimezone(contest.event.zone) + timedelta(days=1)).replace(
        hour=0, minute=0, second=0, microsecond=0
    )
    windows = [
        phases.window(contest.problem, entry.team, midnight - timedelta(microseconds=gap)) for gap in (1, 0)
    ]
    assert [window.left_today for window in windows] == [0, 1]


def test_a_copied_schedule_keeps_its_wall_clock_times(db):
    source, new = (factories.event(time_zone="Europe/Paris") for _ in range(2))
    winter = datetime(2027, 1, 10, 8, tzinfo=UTC)
    Phase.objects.create(
        event=source, kind="final", opens_at=winter, closes_at=winter + timedelta(1), quota=4
    )
    schedule.copy(source, new, lambda when: when.astimezone(source.zone) + timedelta(days=181))
    assert (new.phases.get().opens_at, new.phases.get().quota) == (datetime(2027, 7, 10, 7, tzinfo=UTC), 4)


def test_faults_are_retried_three_times_and_cost_no_quota(contest):
    contest.schedule(preliminary=(-1, 1), quota=1)
    entry = contest.send(ada := contest.person("Ada"))
    faults = [
        {"state": "lost"},
        {"result": {"status": "fault", "fault": {"message": "No gcc."}}},
        {"state": "lost"},
    ]
    assert [contest.end(entry.judging, **fault).held for fault in faults] == [False, False, True]
    assert contest.step(entry.judging).run is None
    assert len({job.spec["seeds"][0] for job in Job.objects.all()}) == 3
    assert contest.enter(ada, 0.1).verdict == "accepted"
    assert first_verdict.retry(contest.event, contest.organiser) == 1
    contest.end(entry.judging, {entry.pk: "crashed"})
    entry.refresh_from_db()
    assert entry.verdict == "crashed"


def test_only_organisers_read_a_fault_or_who_disturbed_a_round(contest, client):
    judged, held = contest.enter(ada := contest.person("Ada"), 0.1), contest.send(ada)
    fault = {"status": "fault", "fault": {"kind": "problem", "message": "Broken", "log": "HIDDEN INPUT"}}
    assert contest.end(held.judging, state="done", result=fault).held
    for person in (ada, contest.organiser):
        client.force_login(person)
        text = "".join(client.get(entry.get_absolute_url()).text for entry in (judged, held))
        assert all(
            fact in text for fact in ("node7", "gcc 12.2.0", "sampling", judged.sha256, "measured again")
        )
        assert (INTRUDER in text) == ("HIDDEN INPUT" in text) == person.is_organiser
        assert judged.rounds[0]["seed"] not in text
    client.force_login(contest.person("Bo"))
    assert client.get(judged.get_absolute_url()).status_code == 404


def test_a_closed_problem_and_a_disqualified_team_take_no_entries(contest, client):
    ada, bo = contest.person("Ada"), contest.person("Bo")
    entrants.disqualify(contest.team(ada), "Copied code.", contest.organiser)
    with pytest.raises(Refused, match="disqualified: Copied code"):
        contest.send(ada)
    contest.problem.is_open = False
    contest.problem.save()
    with pytest.raises(Refused, match="isn't open"):
        contest.send(bo)
    for route in ("problem", "starter-kit", "leaderboard", "leaderboard-csv"):
        assert client.get(contest.url(route, "objects")).status_code == 404
    assert contest.problem.title not in client.get(contest.event.get_absolute_url()).text


def test_a_move_is_previewed_and_takes_in_entries_that_come_meanwhile(contest, client):
    ada, bo = contest.enter(contest.person("Ada"), 0.1), contest.enter(contest.person("Bo"), 0.2)
    final = contest.measure("final", {ada: 0.1, bo: 0.2})
    rejudge = rejudging.begin(contest.problem, contest.organiser, site=contest.site("beta"))
    late = contest.enter(contest.person("Cy"), 0.3)
    assert rejudge.entries.filter(is_started=True).count() == 1
    with pytest.raises(Refused, match="3 to go"):
        rejudging.apply(rejudge, contest.organiser)
    for each in rejudge.entries.all():
        assert rejudge.entries.get(pk=each.pk).is_started
        assert (
            contest.end(each, {ada.pk: "time_limit", bo.pk: 0.5, late.pk: 0.4}).run.leader.site.name == "beta"
        )
    changes = [(change.team.name, change.label) for change in rejudging.changes(rejudge)]
    assert changes == [("Cy", "Up 2"), ("Bo", ""), ("Ada", "Leaves the board")]
    client.force_login(contest.organiser)
    assert "1 verdict would change" in client.get(rejudge.get_absolute_url()).text
    assert "More entries have come" in client.post(rejudge.get_absolute_url(), {"apply": 2}, follow=True).text
    assert contest.problem.submissions.get(pk=ada.pk).seconds == 0.1
    client.post(rejudge.get_absolute_url(), {"apply": 3})
    for row in (ada, bo, final, contest.problem):
        row.refresh_from_db()
    assert (ada.verdict, bo.seconds, final.state, contest.problem.site.name) == (
        "time_limit",
        0.5,
        "replaced",
        "beta",
    )


def test_a_discarded_rejudge_changes_nothing(contest):
    entry = contest.enter(contest.person("Ada"), 0.1)
    rejudge = rejudging.begin(contest.problem, contest.organiser, only=entry)
    contest.end(rejudge.entries.get(), {entry.pk: "crashed"})
    rejudging.discard(rejudge, contest.organiser)
    with pytest.raises(Refused, match="already discarded"):
        rejudging.apply(rejudge, contest.organiser)
    assert contest.problem.submissions.get().seconds == 0.1
