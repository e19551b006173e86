"""A final of entries in different shapes. Its results are given by hand."""

import io

import pytest
from django.utils import timezone

from portal.contest.formats import results_archive
from portal.contest.judging import runoffs
from portal.contest.results import archiving
from portal.contest.rules.visibility import Audience
from testbed.models import Job, SiteClosure
from tests.support.people import browser, mail_to, refused, text
from tests.support.pool import Pool, taken

SHAPES = {"Ada": "alpha:2,beta:2", "Bo": "gamma", "Cy": "alpha", "Di": "alpha"}


@pytest.fixture
def pool(event, organiser):
    return Pool(event, organiser)


def entered(pool, *times):
    entries = zip(SHAPES.items(), times, strict=True)
    return {pool.enter(pool.person(name), time, sites=sites).pk: time for (name, sites), time in entries}


def under_way(runoff):
    return list(runoff.pieces.filter(findings__isnull=True).exclude(run=None))


def test_each_job_has_one_shape_and_all_have_the_same_seeds(pool):
    times = entered(pool, 100, 101, 200, 300)
    plan = runoffs.plan(pool.problem, "final")
    assert plan.likely_node_hours == pytest.approx((50 * (4 * 100 + 101) + 10 * 500) / 3600, rel=0.02)
    assert 5000 < plan.elapsed_seconds < plan.likely_seconds
    runoff = pool.step(runoffs.start(pool.problem, "final", pool.organiser, close_site=True))
    assert (SiteClosure.objects.count(), under_way(runoff)) == (3, [])
    with refused("is being measured"):
        pool.offer(alpha=4, beta=4, gamma=1)

    SiteClosure.objects.update(confirmed_at=timezone.now())
    started = under_way(pool.step(runoff))
    sites = [{site for site, _ in taken(piece.run)} for piece in started]
    assert {"gamma"} in sites
    assert not ({"alpha"} in sites and {"alpha", "beta"} in sites)
    pool.end(started[0], state="lost")
    assert pool.end(runoff, times).state == "done"
    assert not SiteClosure.objects.filter(reopened_at=None).exists()

    jobs = Job.objects.filter(party=runoff.party)
    assert len(set(jobs.values_list("run"))) == runoff.pieces.count() + 1
    assert all(job.run.wall_seconds + job.run.wait_seconds <= 1800 for job in jobs)
    results = list(runoff.entries.all())
    assert [one.shape for one in results] == [one.submission.asked for one in results]
    assert [len(one.times) for one in results] == [40, 40, 10, 10]
    first = {tuple(each["seed"] for each in (one.first_report or one.report)["rounds"]) for one in results}
    assert len(first) == 1
    archive = archiving.archive(Audience.of(pool.organiser, pool.event))
    rows = results_archive.verify(io.BytesIO(archive.content))["boards"][-1]["rows"]
    assert [(row["rank"], row["team"]) for row in rows] == [(1, "Ada"), (1, "Bo"), (3, "Cy"), (4, "Di")]
    page = text(browser(pool.organiser).get(results[0].submission.get_absolute_url()))
    assert page.count("Untimed empty") == 2  # A contender's gates were in its first rounds.


def test_a_compiler_that_changes_in_mid_final_is_explained(pool):
    times = entered(pool, 100, 200, 300, 400)
    runoff = pool.step(runoffs.start(pool.problem, "final", pool.organiser, close_site=False))
    pool.end(next(piece for piece in under_way(runoff) if taken(piece.run) == [("gamma", 1)]), times)
    pool.compilers["gamma"] = "gcc 14"
    runoff = pool.end(runoff, times)
    progress = runoffs.progress(runoff)
    assert (runoff.held, "cancel this measurement and start another" in progress.text) == (True, True)
    assert all("C compiler of gamma" in piece.fault for piece in progress.troubled)
    assert [mail.subject for mail in mail_to(pool.organiser.email)][-1].endswith("The final is held")
    runoffs.cancel(runoff, pool.organiser)
    again = runoffs.start(pool.problem, "final", pool.organiser, close_site=False)
    assert pool.end(again, times).state == "done"


def test_a_deal_that_overfills_a_node_fails_only_its_entry(pool):
    times = entered(pool, 1, 2, 3, 4)
    runoff = runoffs.start(pool.problem, "final", pool.organiser, close_site=False)
    assert pool.end(runoff, times | {next(iter(times)): {"": "memory_limit"}}).state == "done"
    archive = archiving.archive(Audience.of(pool.organiser, pool.event))
    rows = results_archive.verify(io.BytesIO(archive.content))["boards"][-1]["rows"]
    assert [row["team"] for row in rows] == ["Bo", "Cy", "Di"]
