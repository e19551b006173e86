"""What is refused, what uses quota, and who sees what. Jobs are ended by hand."""

import io
import json
import tarfile
import threading
import zipfile
from datetime import timedelta

import pytest
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from accounts.errors import Refused
from accounts.models import Event
from accounts.people import tokens
from portal.contest.free import entries
from portal.contest.judging import submissions
from portal.contest.models import storage
from portal.contest.models.practice import PracticeRules, PracticeRun
from portal.contest.practice import output as practice_output
from portal.contest.practice import runs
from portal.contest.practice.requests import Request
from portal.contest.rules import entrants
from portal.workflows import erasure, events, personal_data
from testbed.jobs import deferrals, records
from testbed.models import Job, Run, Site
from testbed.models.bookings import BookingRules
from testbed.models.jobs import OutputChunk
from testbed.schedulers.shapes import Shape
from tests.support import factories
from tests.support.credentials.pages import fields as sent_back
from tests.support.free_routine import file, new_juror, new_team
from tests.support.practice import CODE, end, start, step
from tests.support.sites import rig


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sites": ["gamma"]}, "no site called 'gamma'. Choose from: alpha, beta"),
        ({"type": "pvm"}, "not a job type"),
        ({"count": 4}, "single is one process"),
        ({"type": "mpi", "count": 2, "nodes": 3}, "leave a node empty"),
        ({"type": "mpi", "count": 0}, "from 1 to"),
        ({"type": "mpi", "count": 4, "sites": ["alpha"]}, "alpha can't run 4 MPI processes.*: beta"),
        ({"type": "multiple", "nodes": 2, "sites": ["beta"]}, "No other site can"),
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
def test_a_request_that_cannot_be_met_is_refused_at_once(team, options, cause):
    with pytest.raises(Refused, match=cause):
        start(team, **options)
    assert not PracticeRun.objects.exists()


def test_a_site_with_no_sandbox_takes_no_practice(team):
    Site.objects.filter(name="alpha").update(trusts_entries=True)
    with pytest.raises(Refused, match=r"alpha has no sandbox.*Choose from: beta"):
        start(team, sites=["Alpha"])
    assert start(team).site.name == "beta"


def test_the_network_is_the_organisers_choice(team, organiser):
    Site.objects.filter(name="beta").update(scheduler="slurm", nodes="n1\nn2")
    assert not step(start(team, type="mpi", nodes=2)).run.leader.request.shape.network
    runs.set_rules(team.event, organiser, allows_network=True, at_once=4)
    of_problem = step(start(team, team.event.problems.get(), type="mpi", nodes=2))
    assert not of_problem.run.leader.request.shape.network
    across, alone = step(start(team, type="mpi", nodes=2)), step(start(team, type="mpi", count=2))
    assert (across.site.name, across.run.leader.spec["shape"]["network"]) == ("beta", True)
    assert alone.run.leader.spec["shape"].get("network", False) is False  # A stored spec omits defaults.


@pytest.mark.parametrize(
    ("rsl", "site", "nodes"),
    [("(count=8)", "beta", 1), ("(count=9)", "gamma", 3), ("(count=8)(hostCount=4)", "gamma", 4)],
)
def test_a_count_takes_the_fewest_nodes_that_hold_it(team, rsl, site, nodes):
    gamma = rig.record("gamma", scheduler="slurm", nodes="a\nb\nc\nd", cpus_per_node=4)
    rig.assume_healthy(gamma).events.add(team.event)
    Site.objects.update(host_key=factories.ssh_key())
    run = runs.start(
        team.person,
        team.event,
        "solve.c",
        io.BytesIO(CODE),
        Request().over_job_file(rsl.encode(), None, PracticeRules()),
    )
    assert (run.site.name, run.node_count) == (site, nodes)
    assert start(team, type="multiple", count=8, sites=["gamma"]).node_count == 2


def test_a_site_that_cannot_confirm_a_cancellation_keeps_no_team_from_the_others(team):
    stuck = [step(start(team, sites=["alpha"])) for _ in range(2)]
    Job.objects.update(state="submitted", left_on_site=True)
    with pytest.raises(Refused, match="Wait, or cancel one"):
        start(team, sites=["beta"])
    runs.cancel(team.person, stuck[0])
    assert not step(stuck[0]).is_finished
    assert start(team, sites=["beta"]).site.name == "beta"


def test_what_is_typed_wins_over_a_job_description():
    rsl = (
        b"&(executable=a.out)(jobType=mpi)(count=4)(hostCount=2)(arguments=-n '1 2')(environment=(A 1)(B 2))"
    )
    request = Request(count=8, environment={"B": "3"}).over_job_file(rsl, None, PracticeRules())
    assert request.shape(Shape()) == Shape("mpi", 8, 2)
    assert (list(request.arguments), request.environment) == (["-n", "1 2"], {"A": "1", "B": "3"})
    assert "executable" in request.notes[-1]


def test_only_the_starter_kit_goes_to_the_site(team):
    problem = team.event.problems.get()
    job = step(start(team, problem, input_kind="ranked")).run.leader
    with tarfile.open(job.run.bundle_path) as bundle:
        names = set(bundle.getnames())
    assert names == {"entries/program/solve.c", *(f"kit/{name}" for name in problem.package.public_files())}
    assert not any("reference" in name for name in names)
    assert job.party == f"team:{team.team.pk}"


def test_only_runs_that_had_their_chance_use_quota(team):
    PracticeRules.objects.create(event=team.event, daily_quota=2, at_once=1)
    lost = end(start(team), state="lost", message="node7 is down")
    assert (lost.state, lost.uses_quota) == ("fault", False)
    assert "node7" not in team.read("practice-run", lost.pk)
    assert end(start(team), result={"status": "fault", "fault": {"message": "No gcc."}}).state == "fault"
    unstarted = start(team)
    with pytest.raises(Refused, match="Wait, or cancel one"):
        start(team)
    team.post("practice-cancel", unstarted.pk)
    assert step(unstarted).state == "cancelled"
    assert runs.allowance(team.team).left == 2

    first = end(start(team))
    records.note_running((started := step(start(team))).run.leader)
    end(started, state="cancelled")
    with pytest.raises(Refused, match="used its quota"):
        start(team)
    PracticeRun.objects.filter(pk=first.pk).update(received_at=timezone.now() - timedelta(hours=24))
    assert runs.allowance(team.team).left == 1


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
    runs.set_rules(event, organiser, daily_quota=7)
    BookingRules.objects.create(event=event, node_hours=3)
    clone = events.clone(event, organiser, name="Next", slug="next", starts_at=timezone.now())
    assert (PracticeRules.of(clone).daily_quota, BookingRules.objects.get(event=clone).node_hours) == (7, 3)
    assert PracticeRules.of(event).daily_quota == 7


def test_a_disqualified_teams_run_is_withdrawn(team, organiser):
    run = step(start(team))
    entrants.disqualify(team.team, "Copied", organiser)
    assert step(run).run.leader.cancel_requested


def test_output_arrives_in_whole_characters_and_is_cut(team):
    run = step(start(team))
    OutputChunk.objects.create(job=run.run.leader, name="output.log", end=5, data="<b>語".encode()[:5])
    assert practice_output.text(run) == practice_output.Piece("<b>", 3, is_last=False)
    assert b"&lt;b&gt;" in team.get("practice-more", run.pk).content
    rest = "語".encode()[2:] + b"x" * 2**20
    OutputChunk.objects.create(job=run.run.leader, name="output.log", end=5 + len(rest), data=rest)
    last = practice_output.text(end(run), 3)
    assert last.text == "語" + "x" * (2**20 - 6) + "\n[The output was cut at 1 MB.]\n"
    assert last.is_last


def test_several_sites_lines_are_merged_whole_and_a_failed_gathering_is_free(team, organiser):
    run = step(start(team, sites=["beta", "alpha"], minimum=1, arguments=["my-secret"]))
    assert (run.run.minimum, run.run.leader.party) == (1, f"team:{team.team.pk}")
    jobs = {job.site.name: job for job in run.run.jobs.all()}
    assert "my-secret" in str(jobs["beta"].spec)
    for end_at, (site, data) in enumerate([("beta", b"one\ntw"), ("alpha", b"three\nfo"), ("beta", b"o\n")]):
        OutputChunk.objects.create(job=jobs[site], name="output.log", end=end_at, data=data)
    assert practice_output.output(run) == b"[beta] one\n[alpha] three\n[beta] two\n"
    Run.objects.update(state="failed", message="Both sites were lost.")
    run = step(run)
    assert practice_output.output(run).endswith(b"[beta] two\n[alpha] fo\n")
    assert (run.state, run.uses_quota, run.detail[:21]) == ("fault", False, "Both sites were lost.")

    Event.objects.update(ends_at=timezone.now())
    erasure.erase(team.person, organiser)
    assert "my-secret" not in str([*Job.objects.values(), *Run.objects.values()])


def test_a_run_has_its_problems_limits_on_one_site_and_on_several(team):
    problem = team.event.problems.get()
    for sites in (["alpha"], ["alpha", "beta"]):
        step(start(team, problem, sites=sites, seconds=7, memory_mb=99))
    stated = problem.package.manifest.limits.model_dump(include={"processes", "scratch_mb", "build_seconds"})
    sent = [job.spec["practice"]["limits"] for job in Job.objects.all()]
    assert sent == [stated | {"seconds": 7, "memory_mb": 99}] * 3


def test_a_run_uses_its_teams_booking(team):
    rival, alpha = new_team(team.event, "Bob Rival"), Site.objects.get(name="alpha")
    now = timezone.now()
    booking = team.team.bookings.create(starts_at=now, ends_at=now + timedelta(hours=1), node_seconds=3600)
    booking.reservations.create(site=alpha, nodes=1, state="advisory")
    theirs, ours = (step(start(who, sites=["alpha"])) for who in (rival, team))
    assert "has booked nodes on alpha" in rival.read("practice-run", theirs.pk)
    assert deferrals.why_deferred(ours.run.leader) == ""
    saved = io.BytesIO()
    personal_data.write(team.person, saved)
    tables = json.loads(zipfile.ZipFile(saved).read("data.json"))["tables"]
    assert (tables["testbed.booking"][0]["id"], tables["testbed.reservation"][0]["nodes"]) == (booking.pk, 1)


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

    entries.set_deadlines(team.event, organiser, proposal_deadline=None, entry_deadline=timezone.now())
    assert "free routine closed" in team.post("practice-attach", run.pk)
    assert PracticeRun.objects.get(pk=run.pk).attached_at is None


def test_an_untimed_run_may_share_a_node_and_has_no_time_to_show(team):
    team.enter()
    team.post("practice-start", file=file("solve.c", CODE), input="/", untimed="on")
    untimed, timed = end(PracticeRun.objects.get()), end(start(team))
    assert (untimed.state, untimed.run.leader.timed, untimed.seconds) == ("done", False, None)
    assert (timed.run.leader.timed, timed.seconds) == (True, 0.25)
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


def test_a_script_from_another_cluster_runs_within_the_events_limits(team, client):
    script = "#SBATCH -n 4 -t 1-0 --mem=64G\nsrun ./solve Łódź\n".encode("cp1250")
    page = reverse("practice-start", args=[team.event.slug])
    asked = team.client.post(
        page, {"file": file("solve.c", CODE), "input": "/", "job": file("job.sh", script)}
    )
    assert "£ódŸ" in asked.text
    assert not PracticeRun.objects.exists()
    large = {"file": file("solve.c", CODE + b" " * 7_000_000), "input": "/", "job": file("job.sh", script)}
    assert "Choose solve.c again" in team.client.post(page, large).text
    started = team.client.post(page, sent_back(asked) | {"encoding": "windows-1250"}, follow=True)
    assert "86,400 s is lowered to 120 s" in started.text
    run = PracticeRun.objects.get()
    assert (run.shape, run.site.name, run.arguments) == (Shape("mpi", 4), "beta", ["Łódź"])
    assert (run.time_limit, run.memory_mb, storage.path(run.sha256).read_bytes()) == (120, 2048, CODE)

    def send(query, script):
        return client.post(
            f"/api/v1/runs?no_input=true{query}",
            {"file": file("solve.c", CODE), "job": file("job.sh", script)},
            headers={"Authorization": f"Bearer {tokens.create(team.person, 'test')}"},
        ).json()

    assert "encoding=" in send("", script)["detail"]
    assert (
        "can't run 64 MPI processes" in send("&encoding=cp1250", script.replace(b"-n 4", b"-n 64"))["detail"]
    )
    assert send("&encoding=cp1250", script)["arguments"] == ["Łódź"]


def test_export_holds_a_run_and_erasure_leaves_nothing_of_it(
    team, organiser, django_capture_on_commit_callbacks
):
    run = step(start(team, arguments=["my-secret"]))
    Event.objects.update(ends_at=timezone.now())
    assert "practice run has not ended" in " ".join(erasure.why_cannot_erase(team.person))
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
    assert not OutputChunk.objects.exists()
    assert "my-secret" not in str(list(Job.objects.values()))
    assert not any(storage.path(digest).exists() for digest in (run.sha256, run.output_sha256))


def test_a_teams_runs_and_their_output_are_limited_apart_from_its_entries(team, settings):
    settings.TEAM_STORAGE_MB = 1
    end(start(team), output=b"x" * (2**20 - len(CODE)))
    end(start(team))  # The same code takes no more room.
    with pytest.raises(Refused, match="practice runs, with the earlier ones, would pass the limit of 1 MB"):
        runs.start(team.person, team.event, "solve.c", io.BytesIO(CODE + b"\n"), Request())
    submissions.receive(team.person, team.event.problems.get(), "solve.c", io.BytesIO(CODE + b"\n"))
