"""What is refused, what uses quota, and who sees what. Jobs are ended by hand."""

import io
import json
import tarfile
import threading
import zipfile
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from accounts import tokens, work
from accounts.errors import Refused
from accounts.models import Event
from portal.contest import entrants, free_routine, practice, practice_output, storage, tasks
from portal.contest.models.practice import PracticeRules, PracticeRun
from portal.contest.practice_requests import Request
from portal.workflows import erasure, events, personal_data
from testbed.jobs import holds
from testbed.jobs.shapes import Shape
from testbed.models import Job, Site
from testbed.models.jobs import FollowedPiece
from testbed.models.reservations import BookingRules
from testbed.models.spanning import SpanningRun
from tests.portal.contest.free.actors import file, new_juror, new_team
from tests.support import factories
from tests.testbed import rig

CODE = b"int main(void) { return 0; }"
RAN = {"state": "done", "detail": "It ended.", "log": "", "exit_status": 0, "seconds": 0.25}
RESULT = {"status": "done", "node": "node7", "cpu": "Some CPU", "cpus": 2, "practice": RAN}


@pytest.fixture
def team(event):
    for name, cpus in (("alpha", 2), ("beta", 8)):
        rig.assume_healthy(rig.record(name, cpus_per_node=cpus)).events.add(event)
    Site.objects.update(host_key=factories.ssh_key())
    return new_team(event, "Alice Example")


def start(team, problem=None, **wishes):
    return practice.start(team.person, team.event, "solve.c", io.BytesIO(CODE), Request(**wishes), problem)


def step(run):
    work.request(PracticeRun.objects.filter(pk=run.pk))
    tasks.advance_practice(run.pk)
    return PracticeRun.objects.get(pk=run.pk)


def end(run, output=b"", **fields):
    job = step(run).job
    if output:
        FollowedPiece.objects.create(job=job, name="output.log", end=len(output), data=output)
    Job.objects.filter(pk=job.pk).update(**fields or {"state": "done", "result": RESULT})
    return step(run)


@pytest.mark.parametrize(
    ("wishes", "cause"),
    [
        ({"sites": ["gamma"]}, "no site called 'gamma'. Choose from: alpha, beta"),
        ({"type": "pvm"}, "not a job type"),
        ({"count": 4}, "single is one process"),
        ({"type": "mpi", "count": 2, "nodes": 3}, "leave a node empty"),
        ({"type": "mpi", "count": 0}, "from 1 to"),
        ({"type": "mpi", "count": 4, "sites": ["alpha"]}, "alpha can't run 4 MPI processes.*: beta"),
        ({"type": "multiple", "nodes": 2, "sites": ["beta"]}, "No other site can"),
        ({"sites": ["alpha", "beta"]}, "across sites needs the network"),
        ({"sites": ["alpha", "ALPHA"]}, "each site once"),
        ({"sites": ["alpha", "beta"], "minimum": 3}, "from 1 to the 2 sites"),
        ({"sites": ["alpha", "beta"], "type": "mpi"}, "one plain process"),
        ({"minimum": 1}, "two sites or more"),
        ({"seconds": 121}, "at most 120 s"),
        ({"seconds": float("nan")}, "at most 120 s"),
        ({"memory_mb": 4096}, "to 2048 MB"),
        ({"environment": {"GRIDCHALLENGE_TASKS": "x"}}, "the portal's own"),
        ({"environment": {"A B": "x"}}, "can't name a variable"),
        ({"arguments": ["a\0"]}, "no NUL"),
        ({"input_kind": "ranked"}, "needs a problem"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_at_once(team, wishes, cause):
    with pytest.raises(Refused, match=cause):
        start(team, **wishes)
    assert not PracticeRun.objects.exists()


def test_a_site_with_no_sandbox_takes_no_practice(team):
    Site.objects.filter(name="alpha").update(trusts_entries=True)
    with pytest.raises(Refused, match=r"alpha has no sandbox.*Choose from: beta"):
        start(team, sites=["Alpha"])
    assert start(team).site.name == "beta"


def test_the_network_is_the_organisers_choice(team, organiser):
    Site.objects.filter(name="beta").update(scheduler="slurm", nodes="n1\nn2")
    with pytest.raises(Refused, match="needs the network"):
        start(team, type="mpi", nodes=2)
    practice.set_rules(team.event, organiser, allows_network=True)
    across, alone = step(start(team, type="mpi", nodes=2)), step(start(team, type="mpi", count=2))
    assert (across.site.name, across.job.spec["shape"]["network"]) == ("beta", True)
    assert alone.job.spec["shape"]["network"] is False


@pytest.mark.parametrize(
    ("rsl", "site", "nodes"),
    [("(count=8)", "beta", 1), ("(count=9)", "gamma", 3), ("(count=8)(hostCount=4)", "gamma", 4)],
)
def test_a_count_takes_the_fewest_nodes_that_hold_it(team, rsl, site, nodes):
    gamma = rig.record("gamma", scheduler="slurm", nodes="a\nb\nc\nd", cpus_per_node=4)
    rig.assume_healthy(gamma).events.add(team.event)
    Site.objects.update(host_key=factories.ssh_key())
    run = practice.start(
        team.person, team.event, "solve.c", io.BytesIO(CODE), Request().over_job_file(rsl.encode())
    )
    assert (run.site.name, run.node_count) == (site, nodes)
    assert start(team, type="multiple", count=8, sites=["gamma"]).node_count == 2


def test_a_site_that_cannot_confirm_a_cancellation_keeps_no_team_from_the_others(team):
    stuck = [step(start(team, sites=["alpha"])) for _ in range(2)]
    Job.objects.update(state="submitted", left_on_site=True)
    with pytest.raises(Refused, match="Wait, or cancel one"):
        start(team, sites=["beta"])
    practice.cancel(team.person, stuck[0])
    assert not step(stuck[0]).is_finished
    assert start(team, sites=["beta"]).site.name == "beta"


def test_what_is_typed_wins_over_a_job_description():
    rsl = (
        b"&(executable=a.out)(jobType=mpi)(count=4)(hostCount=2)(arguments=-n '1 2')(environment=(A 1)(B 2))"
    )
    request = Request(count=8, environment={"B": "3"}).over_job_file(rsl)
    assert request.shape(Shape()) == Shape("mpi", 8, 2)
    assert (list(request.arguments), request.environment) == (["-n", "1 2"], {"A": "1", "B": "3"})
    assert "executable" in request.notes[-1]


def test_only_the_starter_kit_goes_to_the_site(team):
    problem = team.event.problems.get()
    job = step(start(team, problem, input_kind="ranked")).job
    with tarfile.open(job.bundle_path) as bundle:
        names = set(bundle.getnames())
    assert names == {"entries/program/solve.c", *(f"kit/{name}" for name in problem.package.public_files())}
    assert not any("reference" in name for name in names)
    assert job.party == f"team:{team.team.pk}"


def test_only_runs_that_had_their_chance_use_quota(team):
    PracticeRules.objects.create(event=team.event, daily_quota=2, at_once=1)
    lost = end(start(team), state="lost", message="node7 is down")
    assert (lost.state, lost.uses_quota) == ("fault", False)
    assert "node7" not in team.read("practice-run", lost.pk)
    assert end(start(team), state="done", result=RESULT | {"practice": {}}).state == "fault"
    unstarted = start(team)
    with pytest.raises(Refused, match="Wait, or cancel one"):
        start(team)
    team.post("practice-cancel", unstarted.pk)
    assert step(unstarted).state == "cancelled"
    assert practice.allowance(team.team).left == 2

    first = end(start(team))
    end(start(team), state="cancelled", started_at=timezone.now())
    with pytest.raises(Refused, match="used its quota"):
        start(team)
    PracticeRun.objects.filter(pk=first.pk).update(received_at=timezone.now() - timedelta(hours=24))
    assert practice.allowance(team.team).left == 1


def test_requests_at_one_moment_keep_to_the_quota(transactional_db, team):
    PracticeRules.objects.create(event=team.event, daily_quota=3, at_once=10)
    together, refusals = threading.Barrier(8), []

    def ask():
        together.wait()
        try:
            start(team)
        except Refused as refusal:
            refusals.append(refusal)
        finally:
            connection.close()

    threads = [threading.Thread(target=ask) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (PracticeRun.objects.count(), len(refusals)) == (3, 5)


def test_a_cloned_event_keeps_the_limits(event, organiser):
    practice.set_rules(event, organiser, daily_quota=7)
    BookingRules.objects.create(event=event, node_hours=3)
    clone = events.clone(event, organiser, name="Next", slug="next", starts_at=timezone.now())
    assert (PracticeRules.of(clone).daily_quota, BookingRules.objects.get(event=clone).node_hours) == (7, 3)
    assert PracticeRules.of(event).daily_quota == 7


def test_a_disqualified_teams_run_is_withdrawn(team, organiser):
    run = step(start(team))
    entrants.disqualify(team.team, "Copied", organiser)
    assert step(run).job.cancel_requested


def test_output_arrives_in_whole_characters_and_is_cut(team):
    run = step(start(team))
    FollowedPiece.objects.create(job=run.job, name="output.log", end=5, data="<b>語".encode()[:5])
    assert practice_output.text(run) == practice_output.Piece("<b>", 3, is_last=False)
    assert b"&lt;b&gt;" in team.get("practice-more", run.pk).content
    rest = "語".encode()[2:] + b"x" * 2**20
    FollowedPiece.objects.create(job=run.job, name="output.log", end=5 + len(rest), data=rest)
    last = practice_output.text(end(run), 3)
    assert last.text == "語" + "x" * (2**20 - 6) + "\n[The output was cut at 1 MB.]\n"
    assert last.is_last


def test_several_sites_lines_are_merged_whole_and_a_failed_gathering_is_free(team, organiser):
    practice.set_rules(team.event, organiser, allows_network=True)
    run = step(start(team, sites=["beta", "alpha"], minimum=1, arguments=["my-secret"]))
    assert (run.spanning.minimum, run.spanning.party) == (1, f"team:{team.team.pk}")
    jobs = {}
    for part in run.spanning.parts.all():
        part.job = jobs[part.site.name] = Job.objects.create(
            site=part.site, spec=run.spanning.spec, wall_seconds=9
        )
        part.save()
    for end_at, (site, data) in enumerate([("beta", b"one\ntw"), ("alpha", b"three\nfo"), ("beta", b"o\n")]):
        FollowedPiece.objects.create(job=jobs[site], name="output.log", end=end_at, data=data)
    assert practice_output.output(run) == b"[beta] one\n[alpha] three\n[beta] two\n"
    SpanningRun.objects.update(state="failed", message="Both sites were lost.")
    run = step(run)
    assert practice_output.output(run).endswith(b"[beta] two\n[alpha] fo\n")
    assert (run.state, run.uses_quota, run.detail[:21]) == ("fault", False, "Both sites were lost.")

    Event.objects.update(ends_at=timezone.now())
    erasure.erase(team.person, organiser)
    assert "my-secret" not in str([*Job.objects.values(), *SpanningRun.objects.values()])


def test_a_run_uses_its_teams_booking(team):
    rival, alpha = new_team(team.event, "Bob Rival"), Site.objects.get(name="alpha")
    now = timezone.now()
    booking = team.team.bookings.create(starts_at=now, ends_at=now + timedelta(hours=1), node_seconds=3600)
    booking.holds.create(site=alpha, nodes=1)
    theirs, ours = (step(start(who, sites=["alpha"])) for who in (rival, team))
    assert "has booked nodes on alpha" in rival.read("practice-run", theirs.pk)
    assert holds.reason(ours.job) == ""
    saved = io.BytesIO()
    personal_data.write(team.person, saved)
    tables = json.loads(zipfile.ZipFile(saved).read("data.json"))["tables"]
    assert (tables["testbed.booking"][0]["id"], tables["testbed.hold"][0]["nodes"]) == (booking.pk, 1)


def test_the_jury_sees_a_run_only_while_it_is_evidence(team, organiser):
    juror, rival = new_juror(team.event, "Jun Juror"), new_team(team.event, "Bob Rival")
    run, failed = end(start(team), b"42 objects"), end(start(team), state="lost")
    assert "no free-routine entry yet" in team.post("practice-attach", run.pk)
    entry = team.enter()
    assert "status 0" in team.post("practice-attach", failed.pk)
    assert juror.get("practice-output", run.pk).status_code == 404

    team.post("practice-attach", run.pk)
    assert team.entry.changed_at > entry.changed_at
    assert "250.0 ms</strong> on alpha" in juror.read("jury-score", entry.pk)
    assert juror.get("practice-output", run.pk).content == b"42 objects"
    assert rival.get("practice-output", run.pk).status_code == 404
    team.post("practice-attach", run.pk, remove="")
    assert juror.get("practice-source", run.pk).status_code == 404

    free_routine.set_deadlines(team.event, organiser, proposal_deadline=None, entry_deadline=timezone.now())
    assert "free routine closed" in team.post("practice-attach", run.pk)
    assert PracticeRun.objects.get(pk=run.pk).attached_at is None


def test_an_untimed_run_may_share_a_node_and_has_no_time_to_show(team):
    team.enter()
    team.post("practice-start", file=file("solve.c", CODE), input="/", untimed="on")
    untimed, timed = end(PracticeRun.objects.get()), end(start(team))
    assert (untimed.state, untimed.job.timed, untimed.seconds) == ("done", False, None)
    assert (timed.job.timed, timed.seconds) == (True, 0.25)
    assert "may have shared its node" in team.post("practice-attach", untimed.pk)
    with pytest.raises(Refused, match="type single"):
        start(team, type="mpi", count=2, untimed=True)


def test_the_page_and_the_api_take_a_job_description(team, client):
    def description():
        return file("job.sub", b"\xef\xbb\xbfexecutable = a.out\r\narguments = 7 8\r\nqueue\r\n")

    page = team.post("practice-start", file=file("solve.c", CODE), input="objects/sample", job=description())
    assert "executable that it names is not used" in page
    reply = client.post(
        "/api/v1/runs?no_input=true&sites=beta",
        {"file": file("solve.c", CODE), "job": description()},
        headers={"Authorization": f"Bearer {tokens.create(team.person, 'test')}"},
    ).json()
    assert (reply["sites"], reply["input"], reply["arguments"]) == (["beta"], None, ["7", "8"])
    assert [run.arguments for run in PracticeRun.objects.all()] == [["7", "8"]] * 2


def test_export_holds_a_run_and_erasure_leaves_nothing_of_it(
    team, organiser, django_capture_on_commit_callbacks
):
    run = step(start(team, arguments=["my-secret"]))
    Event.objects.update(ends_at=timezone.now())
    assert "practice run has not ended" in " ".join(erasure.obstacles(team.person))
    run, saved = end(run, b"my-output"), io.BytesIO()
    personal_data.write(team.person, saved)
    with zipfile.ZipFile(saved) as archive:
        (row,) = json.loads(archive.read("data.json"))["tables"]["contest.practicerun"]
        assert row["arguments"] == ["my-secret"]
        assert archive.read(f"files/practicerun-{run.pk}-solve.c") == CODE
        assert archive.read(f"files/practicerun-{run.pk}/output.txt") == b"my-output"

    with django_capture_on_commit_callbacks(execute=True):
        erasure.erase(team.person, organiser)
    assert not PracticeRun.objects.exists()
    assert not FollowedPiece.objects.exists()
    assert "my-secret" not in str(list(Job.objects.values()))
    assert not any(storage.path(digest).exists() for digest in (run.sha256, run.output_sha256))
