"""A submission's pipeline as a task graph."""

import pytest

from testbed.models import Job
from tests.support.contest import INTRUDER, Contest, hours


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


def feed(client, contest, entry):
    client.force_login(entry.person)
    return client.get(contest.url("submission-graph", entry.pk))


def states(response):
    return "".join(
        event["state"][0] for event in response.json()["events"] if {"name", "state"} <= set(event)
    )


def test_it_follows_the_judging_and_hides_seeds_and_neighbours(client, contest):
    entry = contest.send(contest.person("Ada"))
    assert states(feed(client, contest, entry)) == "wwwwwwww"
    job = contest.step(entry.judging).run.leader
    for stage, done, wanted in (
        ("building", 0, "rwwwwwww"),
        ("gates", 2, "drwwwwww"),
        ("rounds", 2, "ddddrwww"),
    ):
        progress = {"stage": stage, "done": done, "total": 5}
        Job.objects.filter(pk=job.pk).update(state="running", progress=progress)
        assert states(feed(client, contest, entry)) == wanted
    contest.end(entry.judging, {entry.pk: [0.5, 0.1, 0.3, 0.9, 0.2]})
    response = feed(client, contest, entry)
    assert (states(response), response.json()["finished"]) == ("dddddddd", True)
    assert response.json()["events"][-1]["detail"] == "The median is 0.3 s"
    for secret in (*job.spec["seeds"], job.spec["gate_seed"], INTRUDER):
        assert secret not in response.text


def test_what_follows_a_failure_is_skipped(client, contest):
    entry = contest.enter(contest.person("Ada"), "wrong_answer")
    assert states(feed(client, contest, entry)) == "dfssssss"


def test_a_freeze_hides_how_many_entries_are_ahead(client, contest):
    contest.schedule(preliminary=(-2, 1), freezes_at=hours(-1))
    entries = [contest.send(contest.person(name)) for name in ("Ada", "Bo", "Cy")]
    for entry in entries:
        contest.step(entry.judging)
    assert len({feed(client, contest, entry).text for entry in entries}) == 1
    assert client.get(contest.url("submission-graph", entries[0].pk)).status_code == 404
