"""Choosing the sites of a problem that spans several."""

import io

import pytest
from django.urls import reverse

from accounts.errors import Refused
from portal.contest import tasks
from portal.contest.judging import placements, rejudging, runoffs, submissions
from portal.contest.models import Judging
from portal.contest.organising import problems, site_choice
from testbed.formats.job_specs import ProbeSpec
from testbed.jobs import runs
from testbed.models import Run
from testbed.schedulers.shapes import Shape
from tests.support import factories, smaller_packages
from tests.support.sites import rig


@pytest.fixture
def sites(event):
    sites = [rig.record(name, host_key="ssh-ed25519 AAAA") for name in ("alpha", "beta", "gamma")]
    event.sites.set(sites)
    return sites


@pytest.fixture
def problem(event):
    return problems.add(event, smaller_packages.across_two_sites(), None)


def test_the_organiser_chooses_on_a_page(client, organiser, event, problem, sites):
    client.force_login(organiser)
    page = reverse("setup-problem-sites", args=[event.slug, problem.name])
    assert page in client.get(reverse("setup-problem", args=[event.slug, problem.name])).text
    assert "needs 2 different sites" in client.post(page, {"site_1": sites[0].pk, "site_2": sites[0].pk}).text
    chosen = client.post(page, {"site_1": sites[2].pk, "site_2": sites[0].pk}, follow=True)
    assert "Entries are timed across gamma, alpha." in chosen.text
    problem.refresh_from_db()
    assert placements.current(problem) == [sites[2], sites[0]]


def test_other_sites_take_effect_only_with_their_rejudge(organiser, event, problem, sites):
    alpha, beta, gamma = sites
    site_choice.choose(problem, [alpha, beta], organiser)
    submissions.receive(factories.participant(event), problem, "a.py", io.BytesIO(b"print(1)"))
    assert site_choice.choose(problem, [alpha, beta], organiser) is None
    rejudge = site_choice.choose(problem, [alpha, gamma], organiser)
    assert rejudge.changes_board
    tasks.judge(Judging.objects.get().pk)
    tasks.rejudge(rejudge.entries.get().pk)
    live, again = Judging.objects.get().run, rejudge.entries.get().run
    assert [job.site for job in live.jobs.all()] == [alpha, beta]
    assert [job.site for job in again.jobs.all()] == [alpha, gamma]
    assert live.minimum is None

    rejudge.entries.update(verdict="wrong_answer")
    assert placements.current(problem) == [alpha, beta]
    rejudging.apply(rejudge, organiser)
    assert placements.current(problem) == [alpha, gamma]
    assert Run.objects.get(pk=live.pk).cancel_requested


def test_a_problem_that_grows_to_two_sites_gets_them_for_its_rejudge(organiser, event, problem, sites):
    plain = event.problems.get(name="objects")
    submissions.receive(factories.participant(event), plain, "a.py", io.BytesIO(b"print(1)"))
    with pytest.raises(Refused, match="timed on one site"):
        site_choice.choose(plain, sites[:2], organiser)
    rejudge = rejudging.begin(plain, organiser, package_file=problem.package_file, site=sites[2])
    assert site_choice.choose(plain, sites[:2], organiser) == rejudge
    tasks.rejudge(rejudge.entries.get().pk)
    assert [job.site for job in rejudge.entries.get().run.jobs.all()] == sites[:2]


@pytest.mark.parametrize(
    ("chosen", "options", "reason"),
    [
        ([], {}, "takes 1 to 16"),
        ([0, 0], {}, "each site once"),
        ([0, 1], {"minimum": 3}, "1 to 2 sites"),
        ([0, 1], {"minimum": 0}, "1 to 2 sites"),
        ([0, 1], {"shape": Shape(nodes=0)}, "at least one node"),
    ],
)
def test_an_impossible_run_is_refused(sites, chosen, options, reason):
    with pytest.raises(Refused, match=reason):
        runs.start([sites[at] for at in chosen], runs.Request(ProbeSpec(), 1, **options))
    assert not Run.objects.exists()


def test_a_finals_estimate_counts_the_nodes_of_every_site(problem):
    plan = runoffs.plan(problem, "final")
    assert plan.nodes == 2 * problem.package.shape.nodes
    assert plan.most_node_hours == plan.nodes * plan.longest_seconds / 3600
