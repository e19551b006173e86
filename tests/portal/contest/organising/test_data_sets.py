"""Uploading data sets, sending them to a site, downloading them and removing them."""

import io
import zipfile
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from accounts.core import disk, downloads
from accounts.models import Event
from accounts.people import tokens
from portal.contest import tasks
from portal.contest.judging import data_copies, first_verdict, submissions, validating
from portal.contest.models import DataCopy, DataFile, Judging, Validation
from portal.contest.organising import data_sets, problems
from portal.server.operations import backup_files
from testbed import ssh
from testbed.connection import site_ssh
from testbed.lab import SiteSpec
from testbed.models import Job, Site
from tests.support import data_sets as sums
from tests.support.data_sets import HIDDEN, PUBLIC, declared, sha256
from tests.support.free_routine import Actor, file
from tests.support.sites import rig
from tests.support.worker import hurry

ROUTE = "/api/v1/problems/sums/data"


@pytest.fixture(autouse=True)
def small_pieces(settings, tmp_path, monkeypatch):
    settings.DATA_DIR = tmp_path / "portal"
    settings.DATA_DIR.mkdir()
    monkeypatch.setattr(data_copies, "PIECE_BYTES", 1000)


@pytest.fixture
def api(organiser):
    return as_api_user(organiser)


@pytest.fixture
def site(event, tmp_path, monkeypatch):
    """Its front-end program really runs, but no job does."""
    monkeypatch.setattr(site_ssh, "run", rig.running_here(tmp_path))
    site = rig.assume_healthy(rig.record(host_key="ssh-ed25519 AAAA", work_dir="work"))
    site.events.add(event)
    site.copy = tmp_path / "work/cache/data" / sha256(HIDDEN) / "content"
    return site


@pytest.fixture
def problem(event, organiser):
    return problems.add(event, sums.package(), organiser)


@pytest.fixture
def waiting(site, event, organiser):
    """A validation that needs one uploaded data set, which the site lacks."""
    version = problems.upload(event, sums.package(declared("large", HIDDEN)), organiser)
    sums.upload(version.problem, HIDDEN, organiser)
    return step(version.validations.get())


def as_api_user(person):
    return Client(headers={"Authorization": f"Bearer {tokens.create(person, 'test')}"})


def piece(api, content, offset=0, size=None, name="large"):
    query = f"offset={offset}&size={len(HIDDEN) if size is None else size}"
    return api.post(f"{ROUTE}/{name}?{query}", {"file": file("piece", content)}).json()


def listed(api):
    return {one["name"]: one for one in api.get(ROUTE).json()["data_sets"]}


def verify():
    tasks.verify_data(DataFile.objects.get().pk)


def step(row):
    hurry()
    {Validation: tasks.validate, Judging: tasks.judge, DataCopy: tasks.place_data}[type(row)](row.pk)
    return type(row).objects.filter(pk=row.pk).first()


def send():
    return step(DataCopy.objects.get())


def tidy(idle=timedelta(hours=1)):
    """Whether the site's copy outlasts the upkeep, when no run has asked for it in so long."""
    DataCopy.objects.update(wanted_at=timezone.now() - idle)
    data_sets.remove_unneeded()
    return send() is not None


def test_an_upload_goes_on_where_it_stopped_and_a_piece_may_come_twice(problem, api):
    assert (listed(api)["large"]["state"], listed(api)["large"]["note"]) == ("missing", "Not uploaded yet.")
    piece(api, HIDDEN[:1000])
    piece(api, HIDDEN[1000:2000], 1000)
    assert piece(api, HIDDEN[1000:2000], 1000)["received_bytes"] == 2000
    assert "has 2000 bytes" in piece(api, HIDDEN[3000:], 3000)["detail"]
    assert "has 0 bytes" in piece(api, HIDDEN[2000:], 2000, size=5000)["detail"]
    assert listed(api)["large"]["state"] == "partial"
    assert piece(api, HIDDEN[2000:], 2000)["state"] == "verifying"
    assert api.get(f"{ROUTE}/large").status_code == 404
    verify()
    assert piece(api, b"too late")["state"] == "ready"
    assert api.get(f"{ROUTE}/large").getvalue() == HIDDEN
    assert DataFile.objects.get().path.stat().st_mode & 0o077 == 0


def test_a_wrong_file_is_thrown_away_with_its_checksum(problem, api):
    piece(api, b"wrong", size=5)
    verify()
    found = listed(api)["large"]
    assert (found["state"], found["received_bytes"], sha256(b"wrong") in found["note"]) == ("failed", 0, True)
    piece(api, HIDDEN)
    verify()
    assert listed(api)["large"]["state"] == "ready"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"size": 2**20 + 1}, "has 2 MB, but the size_mb of large is 1"),
        ({"offset": -1}, "lie within"),
        ({"offset": len(HIDDEN)}, "lie within"),
        ({"name": "other"}, "no such data set"),
    ],
)
def test_a_bad_piece_is_refused(problem, api, given, cause):
    assert cause in piece(api, b"1", **given)["detail"]
    assert not DataFile.objects.exists()


def test_an_upload_that_would_not_fit_is_refused_at_its_first_piece(problem, api, monkeypatch):
    usage = type("Usage", (), {"total": 2**40, "free": disk.RESERVE_BYTES + 2000})
    monkeypatch.setattr("shutil.disk_usage", lambda _: usage)
    assert "no room" in piece(api, HIDDEN[:1000])["detail"]
    assert listed(api)["large"]["received_bytes"] == 0


def test_the_form_tells_a_data_set_by_its_checksum(problem, boss):
    assert "gridchallenge data upload" in boss.read("setup-problem", "sums")
    assert sha256(b"wrong") in boss.post("setup-problem", "sums", action="data", data_set=file("a", b"wrong"))
    assert "is the data set large" in boss.post(
        "setup-problem", "sums", action="data", data_set=file("a", HIDDEN)
    )
    verify()
    assert DataFile.objects.get().path.read_bytes() == HIDDEN


def test_participants_get_public_data_sets_and_no_hidden_one(problem, organiser, team, event):
    for content in (PUBLIC, HIDDEN):
        sums.upload(problem, content, organiser)
    api = as_api_user(team.person)
    assert list(listed(api)) == ["small"]
    assert (
        api.get(f"{ROUTE}/small").getvalue() == team.get("problem-data", "sums", "small").getvalue() == PUBLIC
    )
    for route in ("large", f"small?sha256={sha256(HIDDEN)}"):
        assert api.get(f"{ROUTE}/{route}").status_code == 404
    assert team.get("problem-data", "sums", "large").status_code == 404
    page = team.read("problem", "sums")
    assert ("/data/small/" in page, "/data/small/" in Actor(event).read("problem", "sums")) == (True, False)
    assert (sha256(PUBLIC) in page, sha256(HIDDEN) in page) == (True, False)
    problems.upload(event, sums.package(declared("large", HIDDEN, "public = true")), organiser)
    assert api.get(f"{ROUTE}/large").status_code == 404, "That version is not in use."
    Event.objects.update(starts_at=timezone.now() + timedelta(minutes=5))
    assert api.get(f"{ROUTE}/small").status_code == 403


@pytest.mark.parametrize(
    ("headers", "start"),
    [
        ({"Range": "bytes=2-"}, 2),
        ({"Range": "bytes=2-", "If-Range": '"another"'}, 0),
        ({"Range": "bytes=2-3"}, 0),
        ({"Range": "bytes=99-"}, 0),
    ],
)
def test_a_download_can_be_resumed(problem, organiser, api, headers, start):
    sums.upload(problem, PUBLIC, organiser)
    response = api.get(f"{ROUTE}/small", headers=headers)
    assert (response.status_code, response.getvalue()) == (206 if start else 200, PUBLIC[start:])
    assert int(response["Content-Length"]) == len(PUBLIC) - start


def test_downloads_at_once_are_limited(problem, organiser, api, monkeypatch):
    sums.upload(problem, PUBLIC, organiser)
    monkeypatch.setattr(downloads, "_slots", downloads.threading.Semaphore(1))
    first = api.get(f"{ROUTE}/small")
    assert "Try again later" in api.get(f"{ROUTE}/small").json()["detail"]
    assert first.getvalue() == api.get(f"{ROUTE}/small").getvalue()


def test_a_backup_has_the_verified_files_and_no_draft(problem, organiser, api, settings):
    sums.upload(problem, PUBLIC, organiser)
    piece(api, HIDDEN[:1000])
    with zipfile.ZipFile(io.BytesIO(), "w") as archive:
        backup_files.add_files(archive, settings.DATA_DIR)
        assert archive.namelist() == [f"files/data-sets/{sha256(PUBLIC)}"]


def test_sending_goes_on_from_what_the_site_has(waiting, site, api, monkeypatch):
    monkeypatch.setattr(data_copies, "TURN_SECONDS", -1)
    assert (waiting.run, send().sent) == (None, 1000)
    assert validating.note(waiting) == "Sending the data set large to alpha: 0 of 1 MB."
    with monkeypatch.context() as patch:
        patch.setattr(site_ssh, "run", lambda *_, **__: ssh.Output(255, b"", b"private-cause"))
        assert send().due_at
    assert "private-cause" in listed(api)["large"]["sites"][0]["note"]
    assert validating.note(waiting).endswith("MB. That failed, and will be tried again.")
    site.copy.with_name("incoming").write_bytes(HIDDEN[:2900])  # The answer to a piece was lost.
    assert send().placed_at
    assert site.copy.read_bytes() == HIDDEN
    assert listed(api)["large"]["sites"][0]["state"] == "placed"
    assert step(waiting).run


def test_nothing_is_sent_to_a_machine_that_is_timing_a_run(waiting, site):
    rig.recorded_job(site, state=Job.State.RUNNING, wall_seconds=60)
    assert send().due_at
    assert not site.copy.parent.exists()
    assert "waits while alpha is timing a run" in validating.note(waiting)


def test_a_site_that_keeps_losing_a_data_set_is_at_fault(waiting, monkeypatch):
    monkeypatch.setattr(data_copies, "MOST_LOSSES", 1)
    lost = {"status": "fault", "fault": {"code": "data_missing", "message": "It is not on the site."}}
    for faults in (0, 1):
        send()
        rig.end_job(step(waiting).run.leader, result=lost)
        assert (step(waiting).faults, step(waiting).run) == (faults, None)


def test_removing_a_problem_removes_its_data_sets_unless_another_has_them(waiting, site, event, organiser):
    send()
    other = Event.objects.create(slug="other", name="Other", starts_at=event.starts_at, ends_at=event.ends_at)
    stored, copied = (
        DataFile.objects.get().path,
        problems.copy(waiting.version.problem, other, organiser, lambda when: when),
    )
    assert tidy(timedelta(days=30))
    problems.remove(waiting.version.problem, organiser)
    assert not tidy()
    assert (site.copy.parent.exists(), stored.exists()) == (False, True)
    problems.remove(copied, organiser)
    data_sets.remove_unneeded()
    assert (stored.exists(), DataFile.objects.exists()) == (False, False)


def test_an_earlier_versions_file_is_kept_for_a_week(event, organiser):
    problem = problems.upload(event, sums.package(), organiser).problem
    sums.upload(problem, HIDDEN, organiser)
    stored = DataFile.objects.get().path
    problems.upload(event, sums.package(declared("large", PUBLIC)), organiser)
    data_sets.remove_unneeded()
    assert stored.exists()
    DataFile.objects.update(unneeded_since=timezone.now() - timedelta(days=8))
    data_sets.remove_unneeded()
    assert not stored.exists()


@pytest.mark.parametrize("cause", ["teardown", "week", "leaving"])
def test_a_site_is_given_back_without_data_sets_but_not_under_a_job(waiting, site, event, cause):
    send()
    site.teardowns.create(names=["gcgone"])
    assert tidy(), "The board still needs it."
    site.teardowns.all().delete()
    Event.objects.update(ends_at=timezone.now())
    assert tidy()
    job, idle = step(waiting).run.leader, timedelta(days=8 if cause == "week" else 1)
    if cause == "teardown":
        site.teardowns.create(names=["gcgone"])
    elif cause == "leaving":
        site.events.clear()
    assert tidy(idle)
    rig.end_job(job, "lost")
    assert not tidy(idle)
    assert (site.copy.parent.exists(), DataFile.objects.get().is_stored) == (False, True)


def test_the_setup_page_and_the_api_show_each_cases_reference_time(site, event, organiser, boss, api):
    problems.upload(event, sums.package(), organiser)
    assert [one["reference_seconds"] for one in api.get("/api/v1/problems/sums").json()["cases"]] == [
        None
    ] * 2
    times = {"small": [1, 9, 2], "large": [7, 7, 8]}
    rounds = [{"case": case, "round": n + 1, "seconds": times[case][n]} for n in range(3) for case in times]
    Validation.objects.update(has_passed=True, report={"rounds": rounds})
    cases = api.get("/api/v1/problems/sums/setup").json()["cases"]
    assert [(one["name"], one["reference_seconds"]) for one in cases] == [("small", 2), ("large", 7)]
    page = boss.read("setup-problem", "sums")
    assert "2.000" in page.partition("Data set small")[2].partition("Data set large")[0]


def test_the_setup_page_warns_of_hidden_data_without_a_sandbox(waiting, boss):
    assert "without a sandbox" not in boss.read("setup-problem", "sums")
    Site.objects.update(trusts_entries=True)
    assert "alpha runs entries without a sandbox" in boss.read("setup-problem", "sums")


@pytest.mark.slow
def test_a_data_set_is_uploaded_placed_validated_judged_and_sent_again(
    tmp_path, worker, event, organiser, team, api
):
    with rig.running_lab(tmp_path, SiteSpec("alpha")) as lab:
        site = rig.assume_healthy(rig.enrol(lab, "alpha", event))
        version = problems.upload(event, sums.package(), organiser)
        boss, problem = Actor(event, organiser), version.problem

        def run_until(condition):
            return worker.run_until(lambda: hurry() or condition())

        worker.run()
        assert "Waiting for the data set small, which is not uploaded yet." in boss.read(
            "setup-problem", "sums"
        )
        for content in (PUBLIC, HIDDEN):
            boss.post("setup-problem", "sums", action="data", data_set=file("numbers.txt", content))
        validation = worker.run_until(
            lambda: version.validations.exclude(held=False, has_passed=False).first()
        )
        assert validation.has_passed, validation.fault
        assert "Placed on alpha." in boss.post("setup-problem-open", "sums")
        cases = api.get("/api/v1/problems/sums").json()["cases"]
        assert {one["data_set"]: one["reference_seconds"] for one in cases} == validation.case_seconds

        copy = f"{site.work_dir}/cache/data/{sha256(HIDDEN)}/content"
        assert lab.run("alpha", ["cat", copy], user=site.judge_user).stdout == HIDDEN
        assert b"Permission denied" in lab.run("alpha", ["cat", copy], user="nobody").stderr
        rig.root(lab, "alpha", f"rm {copy}")
        problem.refresh_from_db()
        entry = submissions.receive(team.person, problem, "solve.c", io.BytesIO(sums.SOURCE)).submission
        run_until(lambda: not first_verdict.unfinished(problem.submissions.all()))
        entry.refresh_from_db()
        assert (entry.verdict, entry.judging.faults) == ("accepted", 0), entry.judging.fault
        assert DataCopy.objects.get(sha256=sha256(HIDDEN)).losses == 1
