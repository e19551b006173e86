"""Staging and collecting, with the front-end program on this machine and no scheduler."""

import json
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from testbed import ssh
from testbed.connection import site_ssh
from testbed.jobs import polling
from testbed.jobs.blocks import tickets
from testbed.models import Job
from tests.support.sites import rig


@pytest.fixture
def site(db, tmp_path, monkeypatch):
    monkeypatch.setattr(site_ssh, "run", rig.running_here(tmp_path))
    return rig.assume_healthy(rig.record(host_key="pinned", work_dir=str(tmp_path), python=sys.executable))


def test_results_too_large_for_one_reply_are_collected_in_turn(site, monkeypatch):
    monkeypatch.setattr(polling, "FORK_RESULT_GRACE", timedelta(0))
    run, sizes = site_ssh.run, []

    def measured(*arguments, **options):
        output = run(*arguments, **options)
        sizes.append(len(output.stdout))
        return output

    monkeypatch.setattr(site_ssh, "run", measured)
    log = "\ufffd" * (1 << 20)  # A build's longest, and six times as long in JSON.
    result = json.dumps({"status": "fault", "fault": {"kind": "problem", "message": "", "log": log}})
    for _ in range(5):
        job = rig.recorded_job(site, wall_seconds=60, state="running")
        (folder := Path(site.work_dir, "runs", job.key.hex)).mkdir(parents=True)
        (folder / "result.json").write_text(result)
    for _ in range(3):
        polling.poll(site)
    assert list(Job.objects.values_list("state", flat=True)) == ["done"] * 5
    assert max(sizes) < 3 * len(result) < ssh.MAX_OUTPUT_BYTES


def test_a_damaged_bundle_keeps_no_other_run_from_its_block(site):
    damaged, sound = (rig.probe_job(site, alone=False) for _ in range(2))
    damaged.run.bundle_path.write_bytes(b"nonsense")
    tickets.stage(site, [damaged, sound])
    assert list(Job.objects.values_list("state", flat=True)) == ["lost", "queued"]
    assert "damaged" in Job.objects.first().message
    assert [path.parent.name for path in Path(site.work_dir).glob("runs/*/ticket")] == [sound.key.hex]
