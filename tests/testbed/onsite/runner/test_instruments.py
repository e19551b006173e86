"""Reading perf's output, and what is said where an instrument can't be used."""

from types import SimpleNamespace

import pytest

from testbed.formats.job_results import Profile
from testbed.onsite.runner.building.builder import Build, Program
from testbed.onsite.runner.instruments import profiler, sanitizers


def executed(pid, name):
    return b"%5d PERF_RECORD_COMM exec: %s:%d/%d\n" % (pid, name, pid, pid)


def sample(pid, *symbols):
    return b"%5d \n%s\n" % (pid, b"".join(b"\t     11a0 %s (/program/solve)\n" % one for one in symbols))


START = executed(1, b"bwrap") + sample(1, b"mount") + executed(2, b"python3") + executed(3, b"solve")


def read(printed):
    stacks = profiler.Stacks()
    for at in range(0, len(printed), 1001):
        stacks.write(printed[at : at + 1001])
    return {tuple(one.frames): one.samples for one in Profile(stacks=stacks.commonest()).stacks}


def test_only_the_programs_own_stacks_count():
    printed = START + sample(2, b"PyEval") + executed(4, b"hydra_pmi_proxy") + sample(4, b"poll")
    printed += sample(3, b"f(int) const", b"walk", b"walk", b"main", b"__libc_start_call_main") * 2
    printed += sample(5, b"[unknown]") + sample(3, b"\x1b[2J\0\xff")
    assert read(printed) == {("main", "walk", "f(int) const"): 2, ("[solve]",): 1, ("?[2J?\ufffd",): 1}


def test_any_number_of_long_names_fits_a_report_and_keeps_its_samples():
    printed = b"".join(sample(3, b"%d" % n + b"x" * 300) for n in range(3000))
    found = read(START + sample(3, *(b"f%d" % n for n in range(500))) + printed)
    assert (sum(found.values()), max(map(len, found))) == (3001, profiler.MAX_DEPTH)
    assert found[profiler.RARE] > 2000


@pytest.mark.parametrize(("script", "cause"), [("", "has no perf"), ("#!/bin/sh\nexit 1", "paranoid")])
def test_a_site_without_a_working_perf_runs_the_program_and_says_why(tmp_path, monkeypatch, script, cause):
    (tmp_path / "perf").write_text(script)
    (tmp_path / "perf").chmod(0o755)
    monkeypatch.setattr(profiler.shutil, "which", lambda name: str(tmp_path / name) if script else None)
    launcher = SimpleNamespace(
        executor=SimpleNamespace(work=tmp_path, cpus=[0], isolation=SimpleNamespace(is_setuid=False))
    )
    sampling = profiler.Profiler(launcher, 10)
    assert sampling.launcher is launcher
    assert cause in sampling.report(None)["note"]


def test_perf_cannot_fill_the_disk(tmp_path, monkeypatch):
    (tmp_path / "perf").write_text(f"#!/bin/sh\nhead -c 9000 /dev/zero >{tmp_path}/recorded")
    (tmp_path / "perf").chmod(0o755)
    monkeypatch.setattr(profiler.shutil, "which", lambda name: str(tmp_path / name))
    monkeypatch.setattr(profiler, "MAX_RECORDED", 2048)
    monkeypatch.chdir(tmp_path)
    profiler.Profiler(
        SimpleNamespace(
            executor=SimpleNamespace(work=tmp_path, cpus=[0], isolation=SimpleNamespace(is_setuid=False))
        ),
        10,
    )
    assert (tmp_path / "recorded").stat().st_size == 2048


def test_a_program_without_the_sanitizer_is_not_passed_as_sound(tmp_path):
    (tmp_path / "solve.py").write_text("print(1)")
    build = Build(Program(tmp_path, ["python3", "solve.py"]))
    assert "left the sanitizer out" in sanitizers.SANITIZERS["address"].why_absent(build, None)


def test_apptainer_is_named_as_the_reason_for_no_profile(tmp_path):
    executor = SimpleNamespace(work=tmp_path, cpus=[0], isolation=SimpleNamespace(is_setuid=True))
    assert "Apptainer" in profiler.Profiler(SimpleNamespace(executor=executor), 10).report(None)["note"]
