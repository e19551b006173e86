"""Entries that choose their shapes from a pool."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.core import work
from portal.contest.judging import first_verdict, placements, rejudging
from portal.contest.models import Submission
from portal.contest.rules import extensions, node_hours, phases
from testbed import tasks
from testbed.models import Run
from tests.support.contest import Contest
from tests.support.people import browser, post, refused
from tests.support.pool import Pool, taken


@pytest.fixture
def pool(event, organiser):
    return Pool(event, organiser)


@pytest.fixture
def ada(pool):
    return pool.person("Ada")


@pytest.mark.parametrize(
    ("wish", "jobs", "deal"),
    [
        ({}, [("alpha", 1)], {}),
        ({"sites": "beta", "deal": "cyclic"}, [("beta", 1)], {}),
        ({"sites": "alpha:3", "deal": "cyclic:4"}, [("alpha", 3)], {"order": "cyclic", "run": 4}),
        ({"sites": "Gamma, alpha:2", "weights": "1,3"}, [("gamma", 1), ("alpha", 2)], {"weights": [1, 3, 3]}),
        (
            {"sites": "alpha:1 + beta:1", "pattern": "0 1 1"},
            [("alpha", 1), ("beta", 1)],
            {"pattern": [0, 1, 1]},
        ),
    ],
)
def test_an_entry_runs_in_its_shape(pool, ada, wish, jobs, deal):
    entry = pool.send(ada, **wish)
    run, nodes = pool.step(entry.judging).run, sum(count for _, count in jobs)
    assert (taken(run), run.is_multi_site, run.leader.request.entries[0].deal) == (jobs, nodes > 1, deal)
    pool.end(entry.judging, {entry.pk: 2})
    entry.refresh_from_db()
    assert (entry.shape, entry.node_seconds) == (entry.asked, 2 * nodes)


@pytest.mark.parametrize(
    ("wish", "cause"),
    [
        ({"sites": "delta"}, r"no site called 'delta'. It offers alpha:4 \+ beta:2 \+ gamma:1"),
        ({"sites": "beta:3"}, "at most 2 of beta's nodes, not 3"),
        ({"sites": "alpha,beta,gamma"}, "at most 2 of the sites, not 3"),
        ({"sites": "alpha,alpha"}, "Name alpha once"),
        ({"sites": "alpha:0"}, "Write it like alpha:2"),
        ({"sites": "alpha:²"}, "Write it like alpha:2"),
        ({"deal": "random"}, "'random' is not a deal"),
        ({"deal": "cyclic:0"}, "run is a whole number from 1"),
        ({"sites": "alpha:3", "weights": "1,2"}, "3 here, not 2"),
        ({"sites": "alpha:2", "weights": "1,-2"}, "whole numbers with commas"),
        ({"sites": "alpha:2", "pattern": "0,2"}, "each from 0 to 1"),
    ],
)
def test_a_wrong_shape_is_refused_at_once(pool, ada, wish, cause):
    with refused(cause):
        pool.send(ada, **wish)
    assert not Submission.objects.exists()


def test_the_same_bytes_are_another_entry_only_in_another_shape(pool, ada):
    def send(**wish):
        return pool.send(ada, b"int main(void) {}", **wish)

    assert send() == send(sites="alpha:1", deal="cyclic")
    assert send(sites="alpha:2") == send(sites="alpha:2", deal="blocks", weights="3,3")
    assert len({send(), send(sites="alpha:2"), send(sites="alpha:2", deal="cyclic"), send(sites="beta")}) == 4


def test_a_problem_without_a_pool_takes_no_shape(event, organiser):
    contest = Contest(event, organiser)
    with refused("has no pool"):
        Pool.send(contest, contest.person("Ada"), sites="alpha")


def test_each_site_keeps_its_own_platform(pool, ada):
    pool.compilers["beta"] = "gcc 9"
    for seconds, sites in enumerate(["alpha", "beta:2", "beta,alpha", "alpha:2,gamma"], 1):
        assert pool.enter(ada, seconds, sites=sites).verdict == "accepted"
    pool.compilers["gamma"] = "gcc 14"
    assert pool.enter(ada, 9, sites="alpha,beta").verdict == "accepted"
    odd = pool.enter(ada, 9, sites="beta,gamma")
    assert (odd.verdict, odd.charged_node_seconds) == ("", 0)
    assert "C compiler of gamma: gcc 14 in place of gcc 12" in odd.judging.fault


def test_a_pool_changes_at_once_unless_an_entry_would_move(pool, ada):
    wide = pool.enter(ada, 2, sites="alpha:3,beta", weights="1,2,3,4")
    narrow = pool.enter(ada, 4)
    assert pool.offer(beta=1, alpha=3) is None
    assert pool.send(ada).asked.sites_in_words == "beta:1"
    rejudge = pool.offer(alpha=2, gamma=1)
    with refused("open rejudge"):
        pool.offer(alpha=4, beta=2)
    assert [site.name for site in placements.current(pool.problem)] == ["beta", "alpha"]
    for row in rejudge.entries.all():
        pool.end(row, {row.submission_id: 5 + row.pk})
    rejudging.apply(rejudge, pool.organiser)
    for entry in (wide, narrow):
        entry.refresh_from_db()
    assert (str(wide.shape), str(narrow.shape)) == ("alpha:2 + gamma:1, blocks, weights 1,2,4", "alpha:1")
    assert (str(wide.asked), wide.charged_node_seconds) == (
        "alpha:3 + beta:1, blocks, weights 1,2,3,4",
        4 * 5 * 2,
    )


def test_a_renamed_site_keeps_its_entries(pool, ada):
    entry, beta = pool.send(ada, sites="gamma,beta:2"), pool.sites["beta"]
    type(beta).objects.filter(pk=beta.pk).update(name="zeta")
    assert taken(pool.step(entry.judging).run) == [("gamma", 1), ("zeta", 2)]


def test_the_organiser_offers_a_pool_on_a_page(pool):
    client, page = browser(pool.organiser), pool.url("setup-problem-sites", "sums")
    alpha, beta, gamma = (site.pk for site in pool.sites.values())
    nodes = {f"nodes_{alpha}": 3, f"nodes_{gamma}": 2}
    assert "Offer at least one of its nodes" in post(client, page, first=beta, **nodes)
    assert "choose their nodes from gamma, alpha" in post(client, page, first=gamma, node_hours=2.5, **nodes)
    assert 'value="2.5"' in client.get(page).text
    with refused("1 to 4 nodes of beta, not 5"):
        pool.offer(beta=5)


def test_node_hours_are_charged_for_a_teams_own_rounds_and_never_for_a_fault(pool, ada):
    pool.offer({"node_hours": 0.1}, alpha=4, beta=2, gamma=1)
    first = pool.send(ada, sites="alpha:3")
    pool.end(first.judging, state="lost", seconds=1000)
    pool.end(first.judging, {first.pk: 4})
    second = pool.enter(ada, 3.9, sites="alpha:2,beta:2")
    assert taken(pool.step(second.judging).run) == [("alpha", 2), ("beta", 2)]  # To confirm it.
    pool.end(second.judging, {second.pk: 4})
    pool.enter(ada, "time_limit", sites="alpha:4")
    charged = Submission.objects.order_by("received_at").values_list("charged_node_seconds", flat=True)
    assert list(charged) == pytest.approx([3 * 5 * 4, 4 * (5 * 3.9 + 10 * 4), 4 * 5])
    pool.enter(ada, 5, sites="alpha:2")
    with refused("used its 0.1 node-hours for this problem in the event"):
        pool.send(ada)
    assert pool.send(pool.person("Bo"))


def test_waiting_entries_count_as_the_most_that_they_can_use(pool, ada):
    pool.offer({"node_hours": 0.1}, alpha=4, beta=2, gamma=1)
    waiting = [pool.send(ada, sites="alpha:4"), pool.send(ada)]  # 5 nodes, 15 rounds and 5 s make 375.
    with refused("waiting entries could use the 0.1 node-hours that it has left in the event"):
        pool.send(ada)
    for _ in range(3):
        pool.end(waiting[0].judging, state="lost")
    assert first_verdict.held(pool.event).exists()
    assert pool.send(ada)


def test_a_days_node_hours_return_the_next_day(pool, ada):
    pool.offer({"daily_node_hours": 0.02}, alpha=4)
    entry = pool.enter(ada, 4, sites="alpha:4")
    window = phases.window(pool.problem, entry.team, entry.received_at)
    today, tomorrow = (
        node_hours.left(pool.problem, entry.team, window, entry.received_at + timedelta(days))
        for days in (0, 1)
    )
    assert (today.today, "today, until midnight" in today.why_exhausted) == (0, True)
    assert tomorrow == node_hours.Left(None, 0.02)


def test_an_extensions_extra_entries_are_taken_beyond_the_node_hours(pool, ada):
    pool.offer({"node_hours": 0.02, "daily_node_hours": 0.02}, alpha=4)
    team = pool.enter(ada, 4, sites="alpha:4").team
    extensions.grant(pool.problem, team, pool.organiser, closes_at=None, extra_entries=2)
    now = timezone.now()
    left = node_hours.left(pool.problem, team, phases.window(pool.problem, team, now), now)
    assert left == node_hours.Left(0, 0)
    pool.enter(ada, 5, sites="alpha:4")
    pool.send(ada)
    with refused("used its 0.02 node-hours"):
        pool.send(ada)


def test_an_entry_across_sites_is_told_its_place_and_its_wait(pool, ada):
    wishes = [(ada, "alpha,beta"), (ada, "alpha,gamma"), (pool.person("Bo"), "beta,gamma")]
    entries = [pool.step(pool.send(person, sites=sites).judging).submission for person, sites in wishes]
    assert [first_verdict.seconds_left(entry) for entry in entries] == [None] * 3
    assert first_verdict.progress(entries[1]).endswith("Number 3 in line.")

    now, wall_seconds = timezone.now(), entries[0].judging.run.wall_seconds
    times = {"gathering_since": now - timedelta(minutes=2), "finished_at": now}
    Run.objects.create(is_multi_site=True, state="done", wall_seconds=wall_seconds, **times)
    assert [first_verdict.seconds_left(entry) for entry in entries] == [120, 360, 240]
    assert first_verdict.progress(entries[1]).endswith("likely to start in about 4 min.")
    Run.objects.update(queued_at=now - timedelta(hours=2))
    entries[0].judging.run.store(state="running", gathering_since=now - timedelta(hours=1))  # It is overdue.
    assert [first_verdict.seconds_left(entry) for entry in entries] == [0, 240, 120]

    pool.schedule(freezes_at=now - timedelta(hours=1), preliminary=(-2, 2))
    assert first_verdict.seconds_left(entries[1]) is None
    assert first_verdict.progress(entries[1]) == "Queued for its sites."


def test_an_entry_on_several_nodes_of_one_site_is_told_its_place_there(pool, ada):
    pool.step(pool.send(ada).judging)
    entry = pool.step(pool.send(ada, sites="alpha:2").judging).submission
    work.schedule_now(Run.objects.filter(is_multi_site=True))
    tasks.coordinate_run(entry.judging.run_id)
    assert (
        first_verdict.progress(Submission.objects.get(pk=entry.pk)) == "Queued for alpha. Number 2 in line."
    )
