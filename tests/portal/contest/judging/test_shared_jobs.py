"""Waiting entries share a job, and none is the worse for it."""

import contextlib
import tarfile
from concurrent import futures
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from accounts.core import work
from portal.contest import tasks
from portal.contest.judging import first_verdict, measuring
from portal.contest.models import Judging, Preparation, Submission
from testbed.formats import shared_jobs
from testbed.jobs import grouping
from testbed.jobs.blocks import offering
from testbed.models import Health, Job, JobQueue, Provisioning, Site
from testbed.models.blocks import Block, BlockSettings
from testbed.models.bookings import Booking
from tests.support.contest import hours
from tests.support.rush import Rush, numbers, reported
from tests.support.sites import rig


@pytest.fixture
def rush(event, organiser):
    return Rush(event, organiser)


def keys(entries):
    return [entry.pk for entry in entries]


def fresh(entry):
    return Submission.objects.get(pk=entry.pk)


def cluster(rush, nodes, **block):
    Site.objects.update(scheduler="slurm")
    Health.objects.update(nodes=[{"name": f"n{n}", "state": "idle", "cpus": 2} for n in range(nodes)])
    return BlockSettings.objects.create(site=rush.home, **block)


def test_each_entry_gets_its_own_verdict_and_nothing_of_the_others(rush):
    right, wrong, slow = entries = rush.queue(3)
    own_seeds = {seed for entry in entries for seed in entry.judging.run.leader.spec["seeds"]}
    (shared,) = rush.release()
    assert (numbers(shared), shared.wall_seconds) == (keys(entries), right.judging.run.wall_seconds)
    with tarfile.open(shared.run.bundle_path) as bundle:
        names = bundle.getnames()
    assert len(names) == len(set(names))
    assert {"problem/problem.toml", *(f"entries/{key}/solve.c" for key in keys(entries))} <= set(names)
    shared.store(progress={"stage": "building", "done": 1, "total": 3})
    assert first_verdict.progress(fresh(right)) == "Building on alpha: 1 of 1."
    assert rush.release() == []

    charged = JobQueue.objects.get().node_seconds
    rush.end_job(shared, {right.pk: 0.3, wrong.pk: "wrong_answer", slow.pk: 0.9})
    assert [(fresh(one).verdict, fresh(one).seconds) for one in entries] == [
        ("accepted", 0.3),
        ("wrong_answer", None),
        ("accepted", 0.9),
    ]
    report = fresh(right).report
    assert [one["seed"] for one in report["rounds"]] == shared.spec["seeds"]
    assert (report["gate_seed"], own_seeds & set(shared.spec["seeds"])) == (shared.spec["gate_seed"], set())
    shared.refresh_from_db()
    assert [list(job.result["entries"]) for job in (shared, *shared.parts.all())] == [
        [],
        *([str(key)] for key in keys(entries)),
    ]
    assert JobQueue.objects.get().node_seconds == pytest.approx(charged + shared.node_seconds)


def test_teams_take_turns_and_a_job_stays_short(rush):
    flood, others = rush.queue(6, rush.person("Flood")), rush.queue(2)
    (first,) = rush.release()
    assert numbers(first) == keys([flood[0], *others, *flood[1:3]])
    (late,) = rush.queue(1)
    rush.end_job(first, {key: 9.0 if key == others[0].pk else 0.4 for key in numbers(first)})
    (second,) = rush.release()
    assert numbers(second) == keys([late, *flood[3:]])
    rush.end_job(second)
    # This team's last entry took 45 s.
    (slow,), quick = rush.queue(1, others[0].person), rush.queue(2)
    (job,) = rush.release()
    assert numbers(job) == keys(quick)
    rush.end_job(job)
    assert numbers(rush.release()[0]) == [slow.pk]


@pytest.mark.parametrize("kind", ["clock_lost", "disturbed"])
def test_a_fault_costs_only_the_entry_that_met_it(rush, kind):
    first, culprit, last = rush.queue(3)
    fault = {"kind": kind, "message": "It broke.", "entry": str(culprit.pk)}
    rush.end_job(rush.release()[0], result={"status": "fault", "fault": fault})
    rows = [fresh(entry).judging for entry in (first, culprit, last)]
    assert [row.faults + row.disturbances for row in rows] == [0, 1, 0]
    rush.step(rows[1])
    again, alone = rush.release()
    assert (numbers(again), numbers(alone)) == ([first.pk, last.pk], [culprit.pk])
    rush.end_job(again)
    assert [bool(fresh(entry).verdict) for entry in (first, culprit, last)] == [True, False, True]


def test_an_entry_that_turns_out_slow_is_left_for_a_job_of_its_own(rush):
    slow, quick = rush.queue(2)
    (shared,), _ = rush.release(), rush.queue(2)
    made = reported(shared, postponed={str(slow.pk): 60})
    del made["entries"][str(slow.pk)]
    rush.end_job(shared, result=made)
    assert (fresh(quick).verdict, fresh(slow).verdict, fresh(slow).judging.faults) == ("accepted", "", 0)
    assert [(numbers(job), job.likely_seconds) for job in rush.release()] == [([slow.pk], pytest.approx(61))]


def test_after_a_loss_that_names_nobody_each_entry_runs_alone(rush):
    entries = rush.queue(2)
    rush.end_job(rush.release()[0], state="lost")
    assert [numbers(job) for job in rush.release()] == [[entry.pk] for entry in entries]
    assert not Judging.objects.filter(faults__gt=0).exists()


def test_a_shared_job_is_cancelled_only_with_its_last_part(rush):
    entries = rush.queue(2)
    (shared,) = rush.release()
    for entry in entries:
        assert not Job.objects.get(pk=shared.pk).cancel_requested
        measuring.cancel_runs(Judging.objects.filter(submission=entry))
        rush.release()
        assert fresh(entry).judging.run.state == "cancelled"
    assert Job.objects.get(pk=shared.pk).cancel_requested


def test_an_entry_whose_files_are_gone_stops_no_other(rush):
    gone, first, also_gone, last = rush.queue(4)
    for entry in (gone, also_gone):
        entry.judging.run.bundle_path.unlink()
    (shared,) = rush.release()
    assert numbers(shared) == [first.pk, last.pk]
    assert [fresh(entry).judging.run.state for entry in (gone, also_gone)] == ["failed"] * 2
    with tarfile.open(shared.run.bundle_path) as bundle:
        assert "problem/problem.toml" in bundle.getnames()


@pytest.mark.django_db(transaction=True)
def test_entries_can_be_cancelled_while_their_shared_job_ends(rush, monkeypatch):
    """On PostgreSQL, this deadlocks unless both lock the parts before their site's queue."""
    entries, (shared,) = rush.queue(2), rush.release()
    costs, cancellations = shared_jobs.costs, []

    def cancel():
        with contextlib.closing(connection):
            measuring.cancel_runs(Judging.objects.all())

    def costs_during_a_cancellation(*arguments):
        cancellations.append(threads.submit(cancel))
        futures.wait(cancellations, timeout=0.3)
        return costs(*arguments)

    monkeypatch.setattr(shared_jobs, "costs", costs_during_a_cancellation)
    with futures.ThreadPoolExecutor() as threads:
        rig.end_job(shared, result=reported(shared))
    assert [one.exception() for one in cancellations] == [None]
    assert [fresh(entry).judging.run.state for entry in entries] == ["done"] * 2


def test_a_booking_frees_its_teams_entry_from_a_shared_job_that_it_keeps_out(rush):
    owner, _ = rush.queue(2)
    (shared,) = rush.release()
    shared.store(state="queued")
    booking = Booking.objects.create(team=owner.team, node_seconds=0, starts_at=hours(-1), ends_at=hours(1))
    booking.reservations.create(site=rush.home, nodes=1, state="advisory")
    assert [numbers(job) for job in rush.release()] == [[owner.pk]]
    assert Job.objects.get(pk=shared.pk).cancel_requested


def test_the_organiser_is_told_how_to_use_more_nodes(rush, office):
    def page():
        return office.get(rush.url("setup-problem", rush.problem.name)).text

    settings = cluster(rush, 4)
    assert "at most 1 of the 4 nodes of alpha" in page()
    assert "max_jobs" not in page()
    Site.objects.update(slots=4)
    Provisioning.objects.update(policy={"max_jobs": 2})
    assert all(part in page() for part in ("at most 2 of the 4 nodes", "max_jobs"))
    settings.max_nodes = 2
    settings.save()
    assert "When entries have to wait" not in page()
    rush.site("beta")
    assert "The package is then sent to beta" in page()


def test_a_booking_keeps_other_teams_entries_out(rush):
    owner, *_ = rush.queue(3)
    booking = Booking.objects.create(team=owner.team, node_seconds=0, starts_at=hours(-1), ends_at=hours(1))
    booking.reservations.create(site=rush.home, nodes=1, state="advisory")
    assert [numbers(job) for job in rush.release()] == [[owner.pk]]


@pytest.mark.parametrize(
    ("max_nodes", "policy", "sizes"), [(3, {}, [2, 2, 2]), (8, {}, [2, 2, 2]), (1, {"max_jobs": 2}, [3, 3])]
)
def test_a_rush_is_spread_over_the_nodes_that_the_site_allows(rush, max_nodes, policy, sizes):
    cluster(rush, 3, max_nodes=max_nodes)
    Site.objects.update(slots=5 if policy else 1)
    Provisioning.objects.update(policy=policy)
    rush.queue(6)
    assert [job.part_count for job in rush.release()] == sizes


@pytest.mark.parametrize(("seconds", "is_replaced"), [(10, False), (40, True)])
def test_a_small_block_gives_its_slot_to_a_larger_one(rush, seconds, is_replaced):
    settings, site = cluster(rush, 4, max_nodes=4), rig.fresh(rush.home)
    sizes = {"node_count": 1, "workers_per_node": 1, "wall_seconds": 3600, "memory_mb": 4000}
    block = Block.objects.create(site=site, state="running", **sizes)
    line = [rig.recorded_job(site, wall_seconds=600, likely_seconds=seconds) for _ in range(4)]
    assert (offering.outgrown(site, settings, line, [block]) == block) is is_replaced


def test_the_wait_is_played_through_by_groups(rush, monkeypatch):
    monkeypatch.setattr(grouping, "MOST_JOBS", 3)
    entries = rush.queue(7)
    # A group of three takes 1 s for the reference and 2 s for each entry, and the next begins 0.5 s later.
    waits = [first_verdict.seconds_left(entry) for entry in entries]
    assert waits == pytest.approx([7] * 3 + [14.5] * 3 + [18])
    (shared,) = rush.release()
    shared.store(started_at=timezone.now() - timedelta(hours=1))  # It is overdue.
    waits = [first_verdict.seconds_left(fresh(entry)) for entry in entries]
    assert waits == pytest.approx([0] * 3 + [7] * 3 + [10.5])
    assert "Number 4 in line" in first_verdict.progress(fresh(entries[-1]))
    rush.schedule(freezes_at=hours(-1), preliminary=(-2, 2))
    assert first_verdict.seconds_left(fresh(entries[-1])) is None


def test_prepared_inputs_go_to_one_run(rush):
    def prepare():
        work.schedule_now(Preparation.objects.all())
        tasks.prepare_inputs(Preparation.objects.get().pk)
        return Job.objects.filter(spec__prepares=True).first()

    (entry,) = rush.queue(1)
    assert prepare() is None  # The site has better things to do.
    rush.end_job(entry.judging.run.leader)
    prepared = prepare()
    assert prepared.spec["entries"] == []
    first, second = (one.judging.run.leader.spec for one in rush.queue(2))
    assert (first["seeds"], first["gate_seed"]) == (prepared.spec["seeds"], prepared.spec["gate_seed"])
    assert not {*first["seeds"], first["gate_seed"]} & {*second["seeds"], second["gate_seed"]}
