"""The kernel's file formats, in plain folders: the lab has no cgroup to delegate. tests/kernel has one."""

import os
from contextlib import nullcontext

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


def test_a_kill_by_an_outer_limit_is_not_the_runs_doing(tmp_path):
    group = group_with(tmp_path, {"cgroup.controllers": "", "memory.events": "max 0\noom 0\noom_kill 1\n"})
    with pytest.raises(SiteFault, match="a run within its limit was killed"):
        group.ran_out()


@pytest.fixture
def job(tmp_path, monkeypatch):
    """A version 2 cgroup that belongs to the judge, and has the job's shell in it."""
    (job := tmp_path / "job").mkdir()
    group_with(job, {"cgroup.controllers": "memory", "cgroup.subtree_control": "", "cgroup.procs": "4242\n"})
    stat = cgroups.Path.stat

    def owned(path, **options):
        found = list(stat(path, **options))
        return os.stat_result([*found[:4], 1000 if path.is_relative_to(job) else 0, *found[5:]])

    monkeypatch.setattr(cgroups.Path, "stat", owned)
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    monkeypatch.setattr(cgroups, "_own", lambda: job)
    monkeypatch.setattr(cgroups, "limited", lambda *_: nullcontext(cgroups.Group(tmp_path)))
    monkeypatch.delenv(cgroups.VARIABLE, raising=False)
    return job


def test_the_jobs_shell_is_moved_aside_and_the_cgroup_is_found_again_from_there(job, monkeypatch):
    assert cgroups.delegated() == job
    assert (job / cgroups.LEAF / "cgroup.procs").read_text() == "4242"
    assert (job / "cgroup.subtree_control").read_text() == "+memory"
    (job / "cgroup.subtree_control").write_text("memory")
    monkeypatch.setattr(cgroups, "_own", lambda: job / cgroups.LEAF)
    assert cgroups.delegated() == job


def test_a_terminals_processes_are_left_where_they_are(job, monkeypatch):
    (terminal := job / "terminal").mkdir()
    group_with(terminal, {path.name: path.read_text() for path in job.glob("cgroup.*")})
    monkeypatch.setattr(cgroups, "_own", lambda: terminal)
    assert cgroups.delegated() is None
    assert not (terminal / cgroups.LEAF).exists()


def test_nothing_is_left_in_a_folder_that_slurm_only_lends(job, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, _: path == job)
    assert cgroups.delegated() is None
    assert not (job / cgroups.LEAF).exists()


def test_nothing_is_moved_without_the_memory_controller(job, monkeypatch):
    (job / "cgroup.controllers").write_text("pids")
    monkeypatch.setenv(cgroups.VARIABLE, str(job))
    with pytest.raises(SiteFault, match="its parent doesn't give it the memory controller"):
        cgroups.delegated()
    assert not (job / cgroups.LEAF).exists()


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
