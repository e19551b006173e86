"""Practice runs in an entry's shapes."""

import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from portal.contest.models.practice import PracticeRules, PracticeRun
from portal.contest.practice import forms, runs
from tests.support.people import browser, post, refused
from tests.support.pool import Pool, taken
from tests.support.practice import CODE, step


@pytest.fixture
def pool(event, organiser):
    return Pool(event, organiser)


def start(pool, **typed):
    empty = dict.fromkeys(["sites", "input", "arguments", "environment", "type", "case", "instrument"], "")
    values = (
        dict.fromkeys([*forms.TAKEN_AS_GIVEN, "job"]) | empty | {"check": False, "untimed": False} | typed
    )
    request = forms.request_from(values, PracticeRules.of(pool.event))
    return runs.start(pool.person("Ada"), pool.event, "solve.c", io.BytesIO(CODE), request, pool.problem)


@pytest.mark.parametrize(
    ("typed", "jobs"),
    [
        ({}, [("alpha", 1)]),
        ({"nodes": 3}, [("alpha", 3)]),
        ({"sites": "gamma,beta:2"}, [("gamma", 1), ("beta", 2)]),
        ({"sites": "gamma,beta:1", "nodes": 2}, [("gamma", 2), ("beta", 1)]),
    ],
)
def test_a_run_has_peers_on_the_nodes_that_it_names(pool, typed, jobs):
    run = step(start(pool, **typed)).run
    assert (taken(run), run.is_multi_site) == (jobs, bool(typed))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"sites": "beta:5"}, "beta can't run 5 processes on 5 nodes"),
        ({"sites": "beta:x"}, "Write it like alpha:2"),
        ({"type": "mpi"}, "one plain process on each node"),
        ({"sites": "beta:2", "untimed": True}, "can be untimed"),
        ({"sites": "beta:2", "weights": "1,2,3"}, "2 here, not 3"),
        ({"sites": "alpha,beta", "weights": "1,2", "minimum": 1}, "can't have a minimum"),
    ],
)
def test_a_wrong_shape_is_refused(pool, typed, cause):
    with refused(cause):
        start(pool, **typed)


def test_the_form_takes_a_shape_and_copies_it(pool):
    client, page = browser(pool.person("Ada")), pool.url("practice-start")
    typed = {"input": "sums/sample", "site_nodes": "beta:2, alpha", "deal": "cyclic:2"}
    assert "beta:2 + alpha:1, cyclic:2" in post(client, page, file=SimpleUploadedFile("a.c", CODE), **typed)
    run = step(PracticeRun.objects.get())
    assert run.run.leader.request.practice.deal == {"order": "cyclic", "run": 2}
    again = client.get(f"{page}?like={run.pk}").text
    assert all(f'value="{text}"' in again for text in ("beta:2, alpha:1", "cyclic:2"))
