"""A site's scheduler is asked no more than its budget allows, and nothing goes unnoticed for that."""

import random

import pytest
from django.core.exceptions import ValidationError

from accounts.models import OutgoingMail
from testbed.connection import queries
from testbed.connection.queries import Purpose
from testbed.health import test_jobs
from testbed.models import Health, Job, Site
from tests.support.sites import rig
from tests.support.sites.simulated import Clock, Fate, SimulatedSite, most_in_a_minute

pytestmark = pytest.mark.django_db


@pytest.fixture
def simulated(monkeypatch):
    """A site that has been checked, has passed its test job, and has rested."""

    def make(**fields):
        place = SimulatedSite(monkeypatch, **fields)
        place.run(210, step=70)
        assert (rig.fresh(place.site).health.state, Job.objects.get().state) == ("ok", "done")
        place.queries.clear()
        place.logins.clear()
        return place

    return make


@pytest.mark.parametrize(("setting", "is_busy", "limit"), [(12, True, 12), (12, False, 2), (3, True, 3)])
def test_the_limit_holds_in_every_minute_and_nobody_starves(monkeypatch, setting, is_busy, limit):
    clock, site, chance = Clock(monkeypatch), rig.record(queries_per_minute=setting), random.Random(1)
    rig.recorded_job(site, wall_seconds=60, state="running", is_test=not is_busy)
    costs, spent, served = {Purpose.JOBS: 2, Purpose.BOOKINGS: 1, Purpose.ACCOUNTS: 2}, [], []
    while clock.seconds < 600:
        clock.seconds += chance.uniform(1, 15)
        for purpose in chance.sample(list(costs), len(costs)):
            if queries.take(site, purpose, costs[purpose]):
                spent += [clock.seconds] * costs[purpose]
                served.append(purpose)
    assert most_in_a_minute(spent) == limit
    assert min(map(served.count, costs)) >= 2


def test_what_costs_more_than_the_limit_or_cannot_wait_is_made_up_for(monkeypatch):
    clock, site = Clock(monkeypatch), rig.record(queries_per_minute=1)

    def next_turn(cost):
        while not queries.take(site, Purpose.BOOKINGS, cost):
            clock.seconds += 30
        return clock.seconds

    assert (next_turn(3), next_turn(1)) == (0, 210)
    queries.charge(site, 1000)
    assert 300 < next_turn(1) - 210 <= queries.MAX_DEBT_SECONDS


def test_charges_that_keep_coming_leave_some_turns(monkeypatch):
    clock, site, served = Clock(monkeypatch), rig.record(), []
    for clock.seconds in range(0, 1000, 30):
        queries.charge(site, 12)
        served += [clock.seconds] * queries.take(site, Purpose.CLUSTER, 2)
    assert served == [390, 900]


def test_only_a_lab_site_may_have_a_larger_budget():
    Site(queries_per_minute=13, is_lab=True).clean()
    with pytest.raises(ValidationError, match="Give 1 to 12"):
        Site(queries_per_minute=13).clean()


@pytest.mark.parametrize("limit", [12, 4])
def test_many_jobs_keep_within_the_budget_and_their_results_wait_for_no_query(simulated, limit):
    place, chance = simulated(slots=12, queries_per_minute=limit), random.Random(1)
    place.fate = lambda _: Fate("result", chance.uniform(0, 20), chance.uniform(0, 40))
    jobs, began = [rig.probe_job(place.site) for _ in range(30)], place.clock.seconds
    ends = {}
    while len(ends) < len(jobs):
        place.run(5)
        for key in Job.objects.filter(is_test=False, state="done").values_list("key", flat=True):
            ends.setdefault(key.hex, place.clock.seconds)
        assert place.clock.seconds < began + 300
    assert 0 < most_in_a_minute(place.queries) <= limit
    assert max(noticed - place.jobs[key].ends for key, noticed in ends.items()) <= 5


@pytest.mark.parametrize(
    ("ending", "state", "message"),
    [
        ("death", "lost", "no result"),
        ("impossible", "rejected", "never start"),
        ("resumed", "lost", "suspended"),
    ],
)
def test_what_only_the_scheduler_knows_is_still_noticed(simulated, ending, state, message):
    place = simulated()
    place.fate = lambda _: Fate(ending, 0, 12)
    job = rig.probe_job(place.site)
    place.run(240, step=20)
    job.refresh_from_db()
    assert (job.state, job.result) == (state, None)
    assert message in job.message


@pytest.mark.usefixtures("organiser")
def test_an_idle_site_is_seldom_asked_and_its_broken_scheduler_alerts_on_the_second_answer(simulated):
    place = simulated()
    for stays_broken, alerts in [(False, []), (True, [f"{place.site} is down"])]:
        place.is_broken = True
        while rig.fresh(place.site).health.state == "ok":
            place.run(30, step=30)
            assert place.clock.seconds < 900
        place.is_broken = stays_broken
        place.run(180, step=30)
        assert [mail.subject.rpartition("] ")[2] for mail in OutgoingMail.objects.all()] == alerts
    assert most_in_a_minute(place.queries) == 2
    assert sorted(set(place.queries)) == place.logins  # The other checks use the connection that is open.


def an_hour_later(place):
    place.clock.seconds += 3600
    place.run(280, step=70)
    new, place.submitted = place.submitted, []
    return ["--exclusive" in argv for argv in new]


def test_the_hourly_test_job_shares_its_node_unless_that_is_refused(simulated):
    place = simulated()
    assert an_hour_later(place) == [True, False]
    test_jobs.request(place.site)
    assert an_hour_later(place) == [True]
    place.fate = lambda argv: Fate("result" if "--exclusive" in argv else "impossible")
    assert an_hour_later(place) == [False, True]
    assert an_hour_later(place) == [True]
    assert not place.site.incidents.exists()
    assert Health.objects.get().state == "ok"


def test_a_real_job_stands_in_for_the_test_job(simulated):
    place = simulated()
    place.clock.seconds += 1800
    rig.probe_job(place.site)
    place.run(60, step=30)
    place.clock.seconds += 1800
    place.run(60, step=30)
    assert Job.objects.filter(is_test=True).count() == 1
    place.clock.seconds += 1800
    place.run(60, step=30)
    assert Job.objects.filter(is_test=True).count() == 2
