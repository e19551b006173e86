"""Staging and collecting, with the front-end program on this machine and no scheduler."""

import json
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from testbed import link, ssh
from testbed.jobs import polling, tickets
from testbed.models import Job
from tests.testbed import rig


@pytest.fixture
def site(db, tmp_path, monkeypatch):
    monkeypatch.setattr(link, "run", rig.running_here(tmp_path))
    return rig.assume_healthy(rig.record(host_key="pinned", work_dir=str(tmp_path), python=sys.executable))


def test_results_too_large_for_one_reply_are_collected_in_turn(site, monkeypatch):
    monkeypatch.setitem(polling.RESULT_GRACE, True, timedelta(0))
    run, sizes = link.run, []

    def measured(*arguments, **options):
        output = run(*arguments, **options)
        sizes.append(len(output.stdout))
        return output

    monkeypatch.setattr(link, "run", measured)
    log = "\ufffd" * (1 << 20)  # A build's longest, and six times as long in JSON.
    result = json.dumps({"status": "fault", "fault": {"kind": "problem", "message": "", "log": log}})
    for _ in range(5):
        job = Job.objects.create(site=site, spec={}, wall_seconds=60, state="running")
        (folder := Path(site.work_dir, "runs", job.key.hex)).mkdir(parents=True)
        (folder / "result.json").write_text(result)
    for _ in range(3):
        polling.poll(site)
    assert list(Job.objects.values_list("state", flat=True)) == ["done"] * 5
    assert max(sizes) < 3 * len(result) < ssh.MAX_OUTPUT_BYTES


def test_a_damaged_bundle_keeps_no_other_run_from_its_block(site):
    damaged, sound = (rig.probe_job(site, alone=False) for _ in range(2))
    damaged.bundle_path.write_bytes(b"nonsense")
    tickets.stage(site, [damaged, sound])
    assert list(Job.objects.values_list("state", flat=True)) == ["lost", "queued"]
    assert "damaged" in Job.objects.first().message
    assert [path.parent.name for path in Path(site.work_dir).glob("runs/*/ticket")] == [sound.key.hex]
