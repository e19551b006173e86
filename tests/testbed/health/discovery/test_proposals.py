"""From what a front end and a job report, to a proposal and its confirmation. No site is contacted."""

import pytest

from accounts.people import tokens
from testbed import tasks
from testbed.connection import client as front_end
from testbed.formats.findings import Python
from testbed.formats.job_results import Needs
from testbed.health.discovery import decisions, looking, modules, placing, scheduler_detection, shell, steps
from testbed.jobs import deferrals
from testbed.models import Discovery, Health, Site
from testbed.schedulers.placements import Placement
from tests.support.sites import rig
from tests.support.sites.health import KEY, words

URL = "/api/v1/sites/alpha/discovery"
PARTITIONS = (
    "PartitionName=debug AllowAccounts=ALL AllowQos=short Default=YES MaxTime=00:15:00 MaxNodes=1 State=UP\n"
    "PartitionName=big AllowAccounts=contest AllowQos=ALL DenyQos=short MaxTime=2-00:00:00 TotalNodes=9\n"
    "PartitionName=closed AllowAccounts=ALL AllowQos=ALL State=UP\n"
    "PartitionName=shared OverSubscribe=FORCE:4\n"
)
LISTINGS = [PARTITIONS, "contest||long,short\ntraining||short\n", "big|gpu:4\n", "long|1-00:00:00|node=4\n"]
DONE = {"status": "done", "node": "n1", "cpu": "x", "cpus": 1, "isolation": "sandbox"}


@pytest.fixture
def site(client, organiser, monkeypatch, settings, tmp_path):
    def answer(step):
        argv = tuple(step.get("argv", ()))
        listed = dict(
            zip(map(tuple, Site(scheduler="slurm").adapter.placement_commands), LISTINGS, strict=True)
        )
        is_refused = "--partition=closed" in argv or "--account=absent" in argv
        return {"status": int(is_refused), "stdout": listed.get(argv, ""), "stderr": "Access denied"}

    settings.DATA_DIR = tmp_path
    client.force_login(organiser)
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {tokens.create(organiser, 'script')}"
    folders = "folder:nfs /home/j\nfolder:lustre /scratch/j\nhome:/home/j"
    pythons = [Python(path=f"/usr/bin/python3{minor}", version="3.9") for minor in ("", ".12")]
    monkeypatch.setattr(front_end, "call", lambda site, steps, **_: list(map(answer, steps)))
    monkeypatch.setattr(shell, "run_each", lambda site, scripts: ["apptainer/1.4", folders, ""])
    monkeypatch.setattr(modules, "toolchains", lambda *_: [])
    monkeypatch.setattr(looking.front_end, "pythons", lambda site: pythons)
    monkeypatch.setattr(scheduler_detection, "detect", lambda *_: ("slurm", []))
    monkeypatch.setattr(looking, "examine", lambda site: Needs(paths=["/apps/gcc"], variables=["MKLROOT"]))
    return rig.assume_healthy(rig.record(scheduler="", host_key=KEY, project="contest"))


def advance(site):
    """Until it waits for its job, or is done."""
    for _ in range(3):
        steps.follow(rig.fresh(site).health, is_let_in=True)
        tasks.discover(Discovery.objects.get().pk)
    return rig.fresh(site)


def job_ends(site, state="done", **fields):
    rig.end_job(Discovery.objects.get().run.leader, state, **fields)
    return advance(site)


def post(client, path="", method="post", **body):
    return getattr(client, method)(URL + path, body, content_type="application/json")


def test_nothing_is_asked_of_a_site_that_refuses_the_login(site, client):
    steps.follow(site.health, is_let_in=False)
    assert client.get(URL).json()["state"] == "waiting"
    assert not Discovery.objects.exists()


def test_the_roomy_queue_is_proposed_and_entries_wait_for_the_confirmation(site, client):
    site = advance(site)
    assert placing.of(site) == Placement("big", "contest", "long")
    early = client.get(URL).json()
    assert list(early["options"]["placement"].values()) == [
        "queue big, account contest, QOS long (4 nodes, 1,440 min, GPUs)",
        "queue debug, account contest, QOS short (1 node, 15 min)",
    ]
    assert (site.health.takes_runs, site.health.takes_test_jobs) == (False, True)
    assert "confirm the settings" in deferrals.why_closed(site, is_test=False)

    fault = {"status": "fault", "fault": {"code": "extra_paths", "message": "Add /node/gcc."}}
    site = job_ends(site, result=fault | {"needs": {"paths": ["/node/gcc", "relative", "/a\n/etc"]}})
    assert (site.extra_paths, site.variables) == ("/node/gcc", "MKLROOT")
    assert not decisions.confirm_when_tried(site, None)
    job_ends(site, result=DONE)
    assert "has changed" in post(client, "/confirm", digest=early["digest"]).json()["detail"]
    assert post(client, "/confirm", digest=client.get(URL).json()["digest"]).json()["state"] == "in_use"
    assert rig.fresh(site).health.takes_runs


def test_no_account_is_charged_before_one_of_several_is_chosen(site, client):
    Site.objects.update(project="")
    site = advance(site)
    assert (client.get(URL).json()["state"], site.project, site.jobs.count()) == ("needs_choice", "", 0)
    assert post(client, method="patch", placement="closed/contest/long").status_code == 422
    assert post(client, method="patch", placement="debug/training/short").status_code == 200
    site = advance(site)
    assert (site.queue, site.project, site.qos, site.jobs.count()) == ("debug", "training", "short", 1)


def test_a_refused_account_gives_a_text_for_the_administrator(site, client):
    Site.objects.update(project="absent")
    advance(site)
    page = words(client.get("/sites/alpha/discovery/"))
    assert "Please let gcjudge run jobs on whole nodes under the account absent" in page
    assert "Access denied" in page


def test_another_python_and_folder_are_tried_until_none_is_left(site, client):
    site = job_ends(advance(site), "lost", message="job.sh: python3: command not found")
    assert (site.python, site.work_dir) == ("/usr/bin/python3.12", "gridchallenge-work")
    site = job_ends(site, "lost", message="The job ended with no result.")
    assert site.work_dir == "/scratch/j/gridchallenge-work"
    job_ends(site, "lost", message="The job ended with no result.")
    shown = client.get(URL).json()
    assert shown["state"] == "proposed"
    assert any("shared with the nodes" in result["request"] for result in shown["results"])


@pytest.mark.parametrize(
    ("failure", "launcher", "choosing"), [("", "srun-pmix", [True]), ("No.", "", [True, False])]
)
def test_srun_is_kept_only_if_it_works(site, failure, launcher, choosing):
    needs = {"paths": ["/apps/gcc"], "mpi_launcher": "srun-pmix"}
    site = job_ends(advance(site), result=DONE | {"probe": {"types": {"mpi": failure}}, "needs": needs})
    assert (site.mpi_launcher, [job.request.chooses_launcher for job in site.jobs.all()]) == (
        launcher,
        choosing,
    )


def test_a_site_that_has_run_entries_keeps_its_launcher(site):
    rig.recorded_job(site, state="done", wall_seconds=60)
    assert not advance(site).jobs.get(is_test=True).request.chooses_launcher


def test_a_site_in_use_is_only_made_an_offer_which_can_be_declined(site, client):
    Site.objects.update(scheduler="slurm", queue="debug", extra_paths="/apps")
    steps.follow(rig.fresh(site).health, is_let_in=True)
    assert client.get(URL).json()["state"] == "none"
    post(client)
    site, shown = advance(site), client.get(URL).json()
    assert shown["additions"] == {"extra_paths": [], "variables": ["MKLROOT"]}
    assert (site.queue, site.variables, site.health.takes_runs) == ("debug", "", True)
    assert post(client, "/confirm", digest=shown["digest"], with_additions=False).json()["state"] == "in_use"
    assert rig.fresh(site).variables == ""


def test_a_test_job_that_meets_a_hidden_tool_brings_an_offer(site, client):
    Site.objects.update(scheduler="slurm")
    Health.objects.update(seen="down")
    fault = {"status": "fault", "fault": {"code": "extra_paths", "message": "Add /apps/gcc."}}
    rig.recorded_job(site, is_test=True, state="done", wall_seconds=60, result=fault)
    assert advance(site).extra_paths == ""
    assert client.get(URL).json()["additions"]["extra_paths"] == ["/apps/gcc"]


def test_apptainers_module_is_loaded_only_if_no_sandbox_works_without_it(site, client):
    fault = {"status": "fault", "fault": {"code": "sandbox", "message": "Please allow user namespaces."}}
    assert advance(site).preamble == ""
    assert job_ends(site, result=fault).preamble.split() == ["module", "load", "apptainer"]
    job_ends(site, result=fault)
    assert "Please allow user namespaces." in [one["request"] for one in client.get(URL).json()["results"]]


def test_an_edit_during_the_look_is_not_overwritten(site, monkeypatch):
    def examine(_):
        Site.objects.update(scheduler="fork")
        return Needs()

    monkeypatch.setattr(looking, "examine", examine)
    site = advance(site)
    assert (site.scheduler, site.queue, site.is_provisional) == ("fork", "", False)


@pytest.mark.parametrize("pattern", ["SLURM_*", "GITHUB_TOKEN", "*", "HOME", "A=b"])
def test_a_site_cannot_pass_on_every_variable(site, client, pattern):
    answer = client.patch("/api/v1/sites/alpha", {"variables": pattern}, content_type="application/json")
    assert (answer.status_code, "can't be passed on" in answer.json()["detail"]) == (422, True)
