"""Other sites judge a board's entries only while their reference times agree with its site's."""

import html
import math
import random
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from portal.contest.formats import agreement
from portal.contest.judging import like_sites, runoffs
from portal.contest.models import Agreement, Judging, Problem, Submission
from testbed.jobs import starting
from testbed.models import Health, Job, Site
from tests.support.rush import Rush, age_queue, numbers, reported
from tests.support.sites import rig

ALIKE = (0.2, 0.202, 0.199, 0.201)


@pytest.fixture
def rush(event, organiser):
    return Rush(event, organiser)


def agreed(rush, count=4):
    """Have beta agree during a rush. Return the jobs that then start on alpha and on beta."""
    beta, _ = rush.site("beta"), rush.queue(count)
    assert rush.compare(beta, *ALIKE).state == "agrees"
    return rush.release()


def sites_of(job):
    return [Submission.objects.get(pk=key).report.get("site") for key in numbers(job)]


def in_use():
    return [site.name for site in like_sites.of(Problem.objects.get())]


@pytest.mark.parametrize(
    ("percent", "noise", "least", "most"),
    [(0, 0.01, 0.99, 1), (3.1, 0.01, 0, 0.05), (-3.1, 0.02, 0, 0.05), (10, 0.05, 0, 0), (0, 0.15, 0, 0.01)],
)
def test_how_often_sites_are_found_to_agree(percent, noise, least, most):
    """Each job has a speed of its own, and the inputs differ far more than the sites."""
    draw = random.Random(1)

    def job(inputs, factor):
        speed = factor * math.exp(draw.gauss(0, noise))
        return {"": [one * speed * math.exp(draw.gauss(0, 0.005)) for one in inputs]}

    def agrees():
        pairs = []
        while not (decision := agreement.decide(pairs)):
            inputs = [draw.uniform(1, 3) for _ in range(5)]
            pairs.append({"own": job(inputs, 1), "other": job(inputs, 1 + percent / 100)})
        return decision[0]

    assert least <= sum(agrees() for _ in range(400)) / 400 <= most


def test_a_backlog_brings_in_a_site_that_agrees(rush, office):
    beta, entries = rush.site("beta"), rush.queue(4)
    like_sites.notice_backlogs()
    assert not Agreement.objects.exists()
    assert (rush.compare(beta, *ALIKE[:3]).state, in_use()) == ("testing", [])
    row = rush.compare(beta, ALIKE[3])
    timed = Submission.objects.exclude(seconds=None).order_by("-judged_at")
    assert [job.spec["seeds"] for job in beta.jobs.all()] == [
        [one["seed"] for one in entry.rounds] for entry in timed
    ]
    assert not any(job.spec["entries"] for job in beta.jobs.all())
    here, there = rush.release()
    assert numbers(here) + numbers(there) == [entry.pk for entry in entries]
    for job in (here, there):
        rush.end_job(job)
    assert sites_of(here) + sites_of(there) == ["alpha", "alpha", "beta", "beta"]
    page = office.get(rush.url("setup-problem", rush.problem.name)).text
    assert "In use" in page
    assert html.escape(row.finding) in page
    assert "differs by +0.2%" in row.finding


@pytest.mark.parametrize(
    ("references", "changes", "why"),
    [
        ([0.22, 0.221, 0.219, 0.22], {}, "differs by +10.0%"),
        ([0.2], {"cpus": 4}, "4 × Some CPU in place of 2 × Some CPU"),
    ],
)
def test_an_unlike_site_is_not_used(rush, references, changes, why):
    beta, _ = rush.site("beta"), rush.queue(2)
    row = rush.compare(beta, *references, **changes)
    assert (row.state, why in row.finding) == ("differs", True), row.finding
    assert [job.site.name for job in rush.release()] == ["alpha"]


def test_a_site_without_a_sandbox_is_not_even_compared(rush):
    rush.site("beta", trusts_entries=True)
    rush.queue(1)
    age_queue()
    like_sites.notice_backlogs()
    assert not Agreement.objects.exists()


@pytest.mark.parametrize(
    ("changes", "still_used"),
    [
        ({"reference": 0.18}, []),
        ({"toolchain": {"c": "gcc 14"}}, []),
        ({"toolchain": {"c": "gcc 12.2", "cpp": "g++ 14"}}, ["beta"]),
        ({"seconds": "build_failed"}, ["beta"]),
        ({"state": "lost"}, ["beta"]),
    ],
)
def test_a_doubtful_result_is_measured_again_on_the_boards_site(rush, changes, still_used):
    here, there = agreed(rush)
    rush.end_job(there, **changes)
    assert (sites_of(there), in_use()) == ([None, None], still_used)
    assert not Judging.objects.filter(faults__gt=0).exists()
    assert rush.release() == []
    rush.end_job(here)
    (again,) = rush.release()
    assert (again.site.name, sorted(numbers(again))) == ("alpha", sorted(numbers(there)))
    assert Problem.objects.get().platform == {"CPUs": "2 × Some CPU", "C compiler": "gcc 12.2"}


def test_a_drift_of_the_boards_own_site_ends_the_agreement_until_a_new_test(rush):
    here, there = agreed(rush)
    rush.end_job(here, reference=0.25)
    rush.end_job(there)
    assert (sites_of(here), sites_of(there), in_use()) == (["alpha"] * 2, [None] * 2, [])
    assert rush.compare(there.site).state == "differs"
    Agreement.objects.update(expires_at=timezone.now())
    assert rush.compare(there.site).state == "testing"


@pytest.mark.parametrize("trouble", ["paused", "never starts"])
def test_entries_come_back_from_a_site_that_keeps_them_waiting(rush, trouble):
    here, there = agreed(rush)
    if trouble == "paused":
        Health.objects.filter(site=there.site).update(paused=True)
    else:
        there.store(state="submitted", started_at=None, queued_at=timezone.now() - timedelta(minutes=10))
    rush.end_job(here)
    assert [(job.site.name, numbers(job)) for job in rush.release()] == [("alpha", numbers(there))]
    assert Job.objects.get(pk=there.pk).cancel_requested


@pytest.mark.parametrize("change", ["leaves the event", "drops its sandbox", "is due a new test"])
def test_no_entry_goes_to_a_site_whose_agreement_has_lapsed(rush, change):
    here, there = agreed(rush)
    waiting = rush.queue(2)
    if change == "leaves the event":
        there.site.events.clear()
    elif change == "drops its sandbox":
        Site.objects.filter(pk=there.site_id).update(trusts_entries=True)
    else:
        Agreement.objects.update(expires_at=timezone.now())
    like_sites.notice_lapses()
    assert rush.release() == []
    assert Job.objects.get(pk=there.pk).cancel_requested
    rig.end_job(there, "cancelled")
    rush.end_job(here)
    (again,) = rush.release()
    assert (again.site.name, numbers(again)) == ("alpha", [*numbers(there), *(one.pk for one in waiting)])


def test_a_board_names_another_site_only_for_times_that_it_shows(rush, client):
    def named():
        page = client.get(rush.url("leaderboard", rush.problem.name)).text
        return re.findall(r"Some times are from (\w+), where", page)

    here, there = agreed(rush)
    rush.end_job(here)
    assert named() == []
    rush.end_job(there)
    assert named() == ["beta"]
    rush.schedule(freezes_at=Submission.objects.get(pk=numbers(there)[0]).received_at, preliminary=(-2, 2))
    assert named() == []


def test_the_other_site_goes_on_while_the_boards_cannot_be_reached(rush):
    beta, entries = rush.site("beta"), rush.queue(2)
    rush.compare(beta, *ALIKE)
    starting.hand_over(rig.fresh(rush.home))
    assert numbers(beta.jobs.get(state="queued")) == [entry.pk for entry in entries]


def test_an_agreement_is_for_one_package_on_one_site_of_the_event(rush):
    _, there = agreed(rush)
    there.site.events.clear()
    assert in_use() == []
    there.site.events.add(rush.event)
    assert in_use() == ["beta"]
    Problem.objects.update(site=rush.site("gamma"))
    assert in_use() == []


@pytest.mark.parametrize(
    ("close_site", "reference", "used_sites", "sites"),
    [
        (False, 0.2, ["alpha", "beta"], ["alpha", "beta"]),
        (False, 0.16, ["alpha", "beta"], ["alpha"]),
        (True, 0.2, ["alpha"], ["alpha"]),
    ],
)
def test_a_final_uses_them_while_they_agree_unless_it_closes_its_site(
    rush, monkeypatch, close_site, reference, used_sites, sites
):
    for job in agreed(rush):
        rush.end_job(job, 5.0)
    Site.objects.update(longest_job_minutes=5)
    monkeypatch.setattr("testbed.provisioning.closures.is_in_effect", lambda _: True)
    final = runoffs.start(Problem.objects.get(), "final", rush.organiser, close_site=close_site)
    used = set()
    while (final := rush.step(final)).state == "running" and not final.held:
        for job in rush.release():
            used.add(job.site.name)
            assert job.spec["seeds"][0] == final.seed(job.spec.get("rounds_before", 0))
            rig.end_job(job, result=reported(job, reference=0.2 if job.site == rush.home else reference))
    recorded = {name for entry in final.entries.all() for name in entry.report["site"].split(", ")}
    assert (final.state, sorted(used), sorted(recorded)) == ("done", used_sites, sites)
    reports = [
        report for entry in final.entries.all() for report in (entry.report, entry.first_report) if report
    ]
    assert {one.get("site", report["site"]) for report in reports for one in report["rounds"]} == set(sites)
