"""Runs across real lab sites: alpha and beta share this machine's network, and the others have their own."""

import io
import json

import pytest
from django.urls import reverse

from accounts.core import work
from portal.contest.formats import ranking
from portal.contest.formats.entry_shapes import Wish
from portal.contest.formats.problems import packages
from portal.contest.judging import first_verdict, submissions
from portal.contest.models import Judging, Runoff, Submission
from portal.contest.organising import problems, site_choice
from portal.contest.practice import output as practice_output
from portal.contest.practice import runs as practice
from portal.contest.practice.requests import Request
from testbed.formats.job_specs import PracticeSpec, ShapeSpec
from testbed.jobs import coordination, following, runs
from testbed.lab import SiteSpec
from testbed.models import Job, Route, Run, Site
from testbed.schedulers.shapes import Shape
from tests.support import factories, smaller_packages, summing
from tests.support.sites import rig
from tests.support.waiting import until

pytestmark = pytest.mark.slow
GREETING = """
import os, socket, sys, time
rank, size = int(os.environ["GRIDCHALLENGE_RANK"]), int(os.environ["GRIDCHALLENGE_SIZE"])
peers = [peer.split(":") for peer in os.environ["GRIDCHALLENGE_PEERS"].split(",")]
peers = [(address, int(port)) for address, port in peers]
print(f"rank {rank} of {size}", *sys.argv[1:], os.environ.get("WORD"), flush=True)
if rank == 0:
    server = socket.create_server(peers[0])
    for _ in peers[1:]:
        print("heard", server.accept()[0].recv(10).decode())
while rank:
    with socket.socket() as link:
        if link.connect_ex(peers[0]) == 0:
            link.sendall(b"hello")
            break
    time.sleep(0.01)
"""
# Sleeps until its neighbour is lost, as a program that waits for an answer would.
LINGERING = """
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
print("started", flush=True)
time.sleep(600)
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    specs = (
        SiteSpec("alpha"),
        SiteSpec("beta"),
        SiteSpec("port", wan="public"),
        SiteSpec("island", "slurm", node_count=2, wan="private"),
        SiteSpec("isle", "sge", wan="private"),
    )
    with rig.running_lab(tmp_path_factory.mktemp("spanning"), *specs) as lab:
        yield lab


@pytest.fixture
def event(worker):
    return factories.event()


@pytest.fixture
def sites(lab, event):
    return [rig.assume_healthy(rig.enrol(lab, name, event)) for name in ("alpha", "beta")]


def start(sites, source=GREETING, **options):
    def pack(bundle):
        runs.add_files(bundle, "entries/program", {"main.py": source.encode()})

    limits = {"seconds": 600, "memory_mb": 1024, "processes": 128, "scratch_mb": 256, "build_seconds": 120}
    program = {"arguments": ["says"], "environment": {"WORD": "hi"}, "build": {}, "input": None}
    spec = PracticeSpec(
        practice=program | {"limits": limits}, shape=ShapeSpec.of(Shape()), follow=["output.log"]
    )
    return runs.start(sites, runs.Request(spec, 840, **options), pack)


def succeeded(run):
    states = {job.report.practice.state for job in run.jobs.filter(loss="") if job.report}
    return run.state == "done" and states == {"done"}


def finish(worker, *started):
    worker.run_until(lambda: not Run.objects.filter(state__in=Run.UNFINISHED).exists())
    for run in started:
        run.refresh_from_db()


def outputs(run):
    return [following.read(job, "output.log").decode() for job in run.jobs.all()]


def runners(lab, name):
    return rig.root(lab, name, "pgrep -f 'runner[.]pyz|inside[.]clock' || true").split()


def assert_nothing_is_left(worker, lab, names=("alpha", "beta")):
    worker.run_until(lambda: not Job.objects.filter(state__in=Job.UNFINISHED).exists())
    worker.run_until(lambda: not Job.objects.filter(left_on_site=True).exists())
    until(lambda: not any(runners(lab, name) for name in names))


def test_the_sample_is_ranked_and_measured_in_a_final(worker, lab, event, sites, client, monkeypatch):
    monkeypatch.setattr(ranking, "LIVE_ROUNDS", 2)
    files = dict(smaller_packages.across_two_sites().files)
    files["problem.toml"] = files["problem.toml"].replace(b"seconds = 10", b"seconds = 100")
    files["problem.toml"] = files["problem.toml"].replace(
        b'"empty", "full", "diagonal", "spiral", "rings", ', b""
    )
    files["problem.toml"] = files["problem.toml"].replace(b'"column", ', b"")
    package = packages.read_package(io.BytesIO(packages.zip_files(files)))
    problem, person = problems.add(event, package, None), factories.participant(event)
    sample = package.samples()["bands.c"]
    sources = {
        "right": sample,
        "half": sample.replace(b"objects += below[-1];", b""),
        "crashing": b'#include <stdlib.h>\nint main(void) { return atoi(getenv("GRIDCHALLENGE_RANK")); }',
    }
    entries = {
        name: submissions.receive(person, problem, "a.c", io.BytesIO(text)).submission
        for name, text in sources.items()
    }
    worker.run()
    assert "choose this problem's sites" in first_verdict.progress(
        Submission.objects.get(pk=entries["right"].pk)
    )

    organiser = factories.person("Olga Organiser", organiser=True)
    site_choice.choose(problem, sites, organiser)
    worker.run_until(lambda: Judging.objects.filter(faults=1) or not Submission.objects.filter(verdict=""))
    assert list(Judging.objects.values_list("fault_message", flat=True)) == [""] * 3
    right, half, crashing = (Submission.objects.get(pk=entry.pk) for entry in entries.values())
    assert (right.verdict, half.verdict, crashing.verdict) == ("accepted", "wrong_answer", "crashed")
    assert right.report["sites"] == ["alpha", "beta"]
    assert len({one["input_sha256"] for one in right.rounds}) == len(right.times) == 2
    assert set(Job.objects.filter(is_test=False).values_list("party", "alone")) == {
        (f"team:{right.team_id}", True)
    }
    board = client.get(reverse("leaderboard", args=[event.slug, problem.name])).text
    assert right.team.name in board
    assert "Weaker isolation" not in board
    assert "Entries run across alpha, beta" in board
    assert (right.is_isolated, right.report["isolation"]) == (True, "sandbox")

    final = problem.runoffs.create(stage="final", site=sites[0], wall_seconds=600, rounds=1)
    final.entries.create(submission=right)
    work.schedule_now(Runoff.objects.filter(pk=final.pk))
    worker.run_until(lambda: Runoff.objects.filter(state="done") or final.pieces.filter(faults=1))
    assert max(final.pieces.get().run.jobs.values_list("wall_seconds", flat=True)) <= 600
    assert final.entries.get().report["sites"] == ["alpha", "beta"]
    assert_nothing_is_left(worker, lab)


@pytest.mark.postgresql
def test_runs_that_want_the_sites_in_opposite_orders_both_finish(worker, lab, sites):
    Site.objects.update(slots=1)
    first, second, unbuildable = start(sites), start(sites[::-1]), start(sites, "def (")
    finish(worker, first, second, unbuildable)
    for run in (first, second):
        assert succeeded(run), (run.message, outputs(run))
        leader, follower = outputs(run)
        assert leader.startswith("rank 0 of 2 says hi\nheard hello\n[Rank 0 of 2 ended after")
        assert follower.startswith("rank 1 of 2 says hi\n")
    assert first.finished_at <= second.gathering_since
    assert (unbuildable.state, succeeded(unbuildable)) == ("done", False)
    assert "SyntaxError" in "".join(outputs(unbuildable))
    assert_nothing_is_left(worker, lab)


@pytest.mark.parametrize("minimum", [1, None], ids=["as-is", "all-or-nothing"])
def test_a_site_is_lost_before_the_start(worker, lab, sites, minimum):
    with rig.stopped(lab, "alpha", "sshd"):
        run = start(sites, minimum=minimum)
        worker.run_until(lambda: any(job.members for job in run.jobs.all()))
        assert runs.progress(Run.objects.get()) == (
            "Gathering nodes (alpha: getting nodes; beta: at the barrier)."
        )
        Run.objects.update(wait_seconds=0)
        finish(worker, run)
    assert "alpha had no nodes ready" in run.message
    if minimum:
        assert succeeded(run)
        assert outputs(run)[1].startswith("rank 0 of 1 says hi\n")
    else:
        assert (run.state, outputs(run)) == ("failed", ["", ""])
    worker.run_everything()
    assert_nothing_is_left(worker, lab)


@pytest.mark.parametrize("minimum", [1, None], ids=["as-is", "all-or-nothing"])
def test_a_site_is_lost_while_the_program_runs(worker, lab, sites, minimum):
    run = start(sites, LINGERING, minimum=minimum)
    worker.run_until(lambda: outputs(run) == ["started\n"] * 2)
    rig.root(lab, "beta", f"kill -9 {' '.join(runners(lab, 'beta'))} || true")
    if minimum:
        worker.run_until(lambda: run.jobs.exclude(loss="").exists())
        assert runs.progress(Run.objects.get()) == "Running (alpha: running; beta: lost)."
        rig.root(lab, "alpha", "kill $(pgrep -f '^python3 main[.]py')")
    else:
        until(lambda: not runners(lab, "alpha"))  # With no word from the portal.
    finish(worker, run)
    assert (run.state, succeeded(run)) == (("done", True) if minimum else ("failed", False))
    assert "beta" in run.message
    assert_nothing_is_left(worker, lab)


def test_nodes_leave_the_barrier_if_the_portal_dies(worker, lab, sites, monkeypatch):
    monkeypatch.setattr(coordination, "BARRIER_SLACK_SECONDS", 2 - runs.WAIT_SECONDS)
    monkeypatch.setattr(coordination, "_gather", lambda *_: None)
    Site.objects.update(machine_lock="own.lock")
    run = start(sites)
    worker.run_until(lambda: run.jobs.filter(state="done").count() == 2)
    for job in run.jobs.all():
        assert "The order to start never came" in json.dumps(job.result)
    assert_nothing_is_left(worker, lab)


def test_nodes_that_cannot_reach_one_another_are_the_sites_fault(worker, lab, event, sites, monkeypatch):
    monkeypatch.setattr(coordination, "GATHER_SECONDS", 1)
    island = rig.assume_healthy(rig.enrol(lab, "island", event))
    problem = problems.add(event, smaller_packages.across_two_sites(), None)
    site_choice.choose(problem, [sites[0], island], factories.person("Olga Organiser", organiser=True))
    entry = submissions.receive(
        factories.participant(event), problem, "a.py", io.BytesIO(b"print(1)")
    ).submission
    Judging.objects.update(faults=Judging.most_faults - 1)
    worker.run_until(lambda: Judging.objects.get().held)
    entry = Submission.objects.get(pk=entry.pk)
    assert entry.verdict == ""
    assert "can't reach those of" in entry.judging.fault
    assert "no fault of this entry" in first_verdict.progress(entry)
    assert_nothing_is_left(worker, lab, ("alpha", "island"))


def test_a_run_spans_a_public_site_and_two_private_ones(worker, lab, event, client):
    names = ("island", "isle", "port")
    sites = [rig.assume_healthy(rig.enrol(lab, name, event)) for name in names]
    run = start(sites)
    finish(worker, run)
    assert succeeded(run), str([job.result for job in run.jobs.all()])
    leader, *followers = outputs(run)
    assert leader.startswith("rank 0 of 3 says hi\nheard hello\nheard hello\n")
    assert [text.splitlines()[0] for text in followers] == ["rank 1 of 3 says hi", "rank 2 of 3 says hi"]
    assert {job.report.isolation for job in run.jobs.all()} == {"sandbox"}
    assert {str(route): route.via for route in Route.objects.all()} == {
        "island to isle": ["island", "isle"],
        "island to port": ["island"],
        "isle to port": ["isle"],
    }
    assert "Through the front ends of island and isle" in client.get(reverse("routes")).text
    assert_nothing_is_left(worker, lab, names)  # A relay is a runner too.


def test_entries_and_a_practice_run_take_their_shapes_of_a_pool(worker, lab, event, tmp_path, monkeypatch):
    monkeypatch.setattr(ranking, "LIVE_ROUNDS", 1)
    sites = [rig.assume_healthy(rig.enrol(lab, name, event)) for name in ("port", "island")]
    problem, person = problems.add(event, summing.write(tmp_path), None), factories.participant(event)
    site_choice.choose(problem, sites, factories.person("Olga Organiser", organiser=True), nodes=[1, 2])
    code = summing.SOLUTION.encode()
    wishes = [Wish(), Wish("island:2,port", "cyclic", "1,0,2")]
    for sender, wish in zip([person, factories.participant(event, "Bo")], wishes, strict=True):
        submissions.receive(sender, problem, "a.py", io.BytesIO(code), wish=wish)
    request = Request(["island"], [2], Wish(deal="cyclic"), check=True)
    run = practice.start(person, event, "a.py", io.BytesIO(code), request, problem)
    worker.run_until(
        lambda: (
            Judging.objects.filter(faults=1)
            or not (Submission.objects.filter(verdict="") or type(run).objects.filter(finished_at=None))
        )
    )
    assert list(Judging.objects.values_list("fault_message", flat=True)) == [""] * 2
    alone, wide = Submission.objects.order_by("received_at")
    assert (alone.verdict, alone.feedback.stderr.strip()) == ("accepted", "port 0 0 0 False")
    assert (wide.verdict, wide.feedback.stderr.strip()) == ("accepted", "island,island,port 0 2 2 False")
    assert [wide.node_seconds, wide.charged_node_seconds] == pytest.approx([3 * wide.seconds] * 2)
    problem.refresh_from_db()
    assert problem.platform.keys() >= {"CPUs of port", "CPUs of island", "C compiler of island"}
    run.refresh_from_db()
    assert (run.state, run.verdict) == ("done", "accepted"), run.fault
    assert b"island,island 0 1 0 False" in practice_output.output(run)
    assert_nothing_is_left(worker, lab, ("port", "island"))
