"""The kernel's file formats, in plain folders: the lab has no cgroup to delegate."""

import pytest

from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.host import cgroups


def group_with(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return cgroups.Group(folder)


@pytest.mark.parametrize("kills", [0, 2])
def test_version_2(tmp_path, kills):
    events = f"low 0\nhigh 0\nmax 31\noom 1\noom_kill {kills}\n"
    files = {"cgroup.controllers": "", "memory.swap.max": "max", "memory.events": events}
    group = group_with(tmp_path, files)
    group.limit(4096)
    assert [(tmp_path / name).read_text() for name in ("memory.max", "memory.swap.max")] == ["4096", "0"]
    assert (group.ran_out(), group.peak()) == (kills > 0, None)
    (tmp_path / "memory.peak").write_text("8192\n")
    assert group.peak() == 8192


@pytest.mark.parametrize("kills", [0, 2])
def test_version_1(tmp_path, kills):
    control = f"oom_kill_disable 0\nunder_oom 0\noom_kill {kills}\n"
    limits = ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes")
    files = {limits[1]: "", "memory.oom_control": control, "memory.max_usage_in_bytes": "8192\n"}
    group = group_with(tmp_path, files)
    group.limit(4096)
    assert [(tmp_path / name).read_text() for name in limits] == ["4096", "4096"]
    assert (group.ran_out(), group.peak()) == (kills > 0, 8192)


def test_a_jobs_allowance_is_the_tightest_limit_above_it(tmp_path, monkeypatch):
    task = tmp_path / "job/step/task"
    task.mkdir(parents=True)
    for folder, limit in ((task, "max\n"), (task.parent, "2000\n"), (task.parent.parent, "1000\n")):
        (folder / "memory.max").write_text(limit)
    monkeypatch.setattr(cgroups, "_own", lambda: task)
    assert cgroups.allowance() == 1000
    cgroups.require_memory(1000)
    with pytest.raises(SiteFault, match="The run may use 2 MB of memory, and the job was given 0 MB"):
        cgroups.require_memory(2 << 20)
