"""Shapes and node-seconds on pages, in the API and in downloads."""

import csv
import io
import json
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from accounts.people import tokens
from portal.contest.models import Submission
from portal.contest.results import archiving
from portal.contest.rules.visibility import Audience
from testbed.models import Site
from tests.support.contest import Contest, hours
from tests.support.people import browser, post, text
from tests.support.pool import Pool

WIDE = {"sites": [{"site": "beta", "nodes": 2}, {"site": "alpha", "nodes": 1}], "deal": {"order": "cyclic"}}


@pytest.fixture
def pool(event, organiser):
    return Pool(event, organiser)


def code():
    return SimpleUploadedFile("solve.c", b"int main(void) { return 0; }")


def api(person):
    return Client(headers={"Authorization": f"Bearer {tokens.create(person, 'test')}"})


def test_a_team_reads_the_pool_and_sends_a_shape_on_the_problems_page(pool):
    pool.offer({"node_hours": 2}, alpha=4, gamma=1)
    Site.objects.filter(name="gamma").update(private_nodes=True)
    client, page = browser(pool.person("Ada")), pool.url("problem", "sums")
    said = text(client.get(page))
    assert all(part in said for part in ("alpha 4 8 Not known", "gamma 1 8 Private", "Node-hours left 2"))
    assert "no site called 'beta'" in post(client, page, file=code(), sites="beta")
    said = post(client, page, file=code(), sites="gamma, alpha:2", deal="cyclic:3")
    assert "Shape gamma:1 + alpha:2, cyclic:3" in said
    assert 'value="gamma:1, alpha:2"' in client.get(page).text


def test_the_api_takes_and_gives_shapes(pool):
    client = api(pool.person("Ada"))
    pool.offer({"node_hours": 1}, alpha=4, beta=2)
    entry = client.post("/api/v1/submissions?sites=beta:2,alpha&deal=cyclic", {"file": code()}).json()
    assert (entry["shape"], entry["node_seconds"]) == (WIDE, None)
    pool.end(Submission.objects.get().judging, {entry["id"]: 2.4})
    (row,) = client.get("/api/v1/leaderboard").json()["rows"]
    assert (row["shape"], row["node_seconds"]) == (WIDE, 7.2)
    offered = client.get("/api/v1/problems/sums/pool").json()
    assert [(one["site"], one["nodes"]) for one in offered["sites"]] == [("alpha", 4), ("beta", 2)]
    assert offered["node_hours_left"] == pytest.approx(1 - 5 * 7.2 / 3600)
    run = client.post("/api/v1/runs?sites=beta:2,alpha&weights=3,1", {"file": code()}).json()
    assert (run["site_nodes"], run["deal"]) == ([2, 1], {"weights": [3, 3, 1]})


def test_the_organiser_offers_a_pool_through_the_api(pool):
    def offer(**body):
        return client.put("/api/v1/problem-sites", {"problem": "sums"} | body, "application/json").json()

    client = api(pool.organiser)
    assert offer(sites=["beta", "gamma"], nodes=[3, 1], node_hours=5)["nodes"] == [3, 1]
    assert "for each site" in offer(sites=["beta"], nodes=[1, 1], node_hours=6)["detail"]
    assert offer(sites=["beta"]) == {"sites": ["beta"], "nodes": [1], "rejudge": None}
    assert client.get("/api/v1/problems/sums/pool").json()["node_hours"] == 5
    final = client.post(
        "/api/v1/problems/sums/runoffs", {"stage": "final", "promoted": 3}, "application/json"
    )
    assert "Nobody goes on from a final" in final.json()["detail"]


def test_a_frozen_board_keeps_the_shape_of_the_entry_that_it_shows(pool):
    ada, board = pool.person("Ada"), pool.url("leaderboard", "sums")
    pool.enter(ada, 2, sites="beta:2,alpha", deal="cyclic")
    pool.schedule(visibility="pseudonymous", freezes_at=hours(0))
    pool.enter(ada, 1, sites="gamma")
    said = text(Client().get(board))
    assert all(part in said for part in ("beta:2 + alpha:1, cyclic", "6.000 node-s"))
    assert not any(hidden in said for hidden in ("gamma", "Ada"))
    (row,) = csv.DictReader(io.StringIO(Client().get(pool.url("leaderboard-csv", "sums")).text))
    assert (row["shape"], row["node_seconds"]) == ("beta:2 + alpha:1, cyclic", "6.0")
    assert "gamma:1" in text(browser(pool.organiser).get(board))

    archive = archiving.archive(Audience.of(pool.organiser, pool.event))
    (problem,) = json.loads(zipfile.ZipFile(io.BytesIO(archive.content)).read("results.json"))["problems"]
    assert (problem["entries"][0]["result"]["shape"], problem["live_board"][0]["node_seconds"]) == (WIDE, 1)


def test_a_problem_without_a_pool_shows_no_shapes(event, organiser):
    contest = Contest(event, organiser)
    ada = contest.person("Ada")
    entry, name = contest.enter(ada, 1), contest.problem.name
    pages = [contest.url(route, name) for route in ("problem", "leaderboard", "leaderboard-csv")]
    said = " ".join(text(browser(ada).get(page)) for page in [*pages, entry.get_absolute_url()])
    assert not any(word in said for word in ("node-s", "node_s", "Shape", "The pool", "Sites and nodes"))
