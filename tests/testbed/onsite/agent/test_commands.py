"""Running the site's programs, and reading what schedulers print."""

import os
import sys

import pytest

from testbed.onsite.agent.account import Account
from testbed.onsite.agent.activity import scheduler, usage
from testbed.onsite.agent.core import system


def test_a_program_gets_all_its_input_while_its_output_is_read():
    assert system.run(["cat"], stdin="x" * 1_000_000) == system.Ran(True, "x" * 1_000_000, "")


def test_a_program_may_ignore_its_input():
    ran = system.run(["sh", "-c", "echo no >&2; exit 3"], stdin="x" * 1_000_000)
    assert ran == system.Ran(False, "", "no\n")


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Put a shell script on the path, under the name of one of the site's programs."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return write


@pytest.mark.parametrize("keep", ["", "x"])
@pytest.mark.parametrize("script", ["yes x", "head -c 16000001 /dev/zero", "cat /dev/zero; exit 0"])
def test_output_past_the_limit_is_a_failure(monkeypatch, script, keep):
    if script == "yes x":
        monkeypatch.setattr(system, "MAX_OUTPUT", 1_000_000)
    ran = system.run(["sh", "-c", script], keep=keep)
    assert (ran.ok, ran.errors) == (False, f"Stopped after {system.MAX_OUTPUT // 10**6} MB of output.")
    assert len(ran.output) <= system.MAX_OUTPUT + 65536


def test_output_up_to_the_limit_is_whole():
    assert len(system.check(["head", "-c", "16000000", "/dev/zero"])) == 16_000_000


def test_a_program_that_is_late_has_failed_whatever_it_printed():
    ran = system.run(["sh", "-c", "echo some; sleep 60"], seconds=0.2)
    assert (ran.ok, ran.errors) == (False, "Stopped after 0.2 s.")


def test_pbs_is_asked_only_for_these_peoples_jobs(program):
    program(
        "qselect",
        '[ "$1" = -u ] || exit 1; case $2 in *gc-ada*) echo 8.fe;; esac; case $2 in *bob*) echo 7.fe;; esac',
    )
    accounts = [Account(name, None) for name in ("bob", "gc-cy", "gc-ada")]
    assert scheduler.jobs("pbs", accounts) == {"bob": ["7.fe"], "gc-ada": ["8.fe"]}


def test_slurm_is_asked_for_one_users_jobs_unless_it_cannot_look_that_user_up(program):
    program(
        "squeue",
        'case "$*" in *--user=0) echo 7:0;; *--user=*) ;; *) seq -f %g:1000 100000; echo 8:777777;; esac',
    )
    known, deleted = Account("root", None), Account("gc-ada", None)
    known.uid, deleted.uid = 0, 777777
    assert scheduler.jobs("slurm", [known]) == {"root": ["7"]}
    assert scheduler.jobs("slurm", [deleted]) == {"gc-ada": ["8"]}


def test_a_large_clusters_nodes_are_all_listed(program):
    listing = 'for n in range(1000): print(f"n{n}\\n     jobs =", "1.fe/0, " * 2500, "\\n")'
    program("pbsnodes", f"{sys.executable} -c '{listing}'")
    assert set(scheduler.nodes("pbs")) == {f"n{n}" for n in range(1000)}


@pytest.mark.parametrize("ending", ["exit 1", "head -c 16000000 /dev/zero", "kill -9 $$"])
def test_part_of_a_listing_is_not_taken_for_all_of_it(program, ending):
    program("squeue", f"echo 7:1000; {ending}")
    with pytest.raises(OSError, match="squeue failed"):
        scheduler.jobs("slurm", [Account("gc-ada", None)])


def test_a_home_that_was_only_partly_measured_has_no_size(monkeypatch):
    monkeypatch.setattr(system, "run", lambda *_, **__: system.Ran(False, "12\t/home/a/\n", "Denied"))
    assert usage._disk_bytes({"uid": 70000, "home": "/home/a"}, float("inf")) is None


def test_a_missing_program_is_named():
    with pytest.raises(OSError, match="no-such-program"):
        system.check(["no-such-program"])


@pytest.mark.parametrize(
    ("name", "output"),
    [
        (
            "gridengine",
            "<job_list><JB_job_number>7</JB_job_number>\n<JB_name>a</JB_name>\n<JB_owner>bob</JB_owner></job_list>"
            "<job_list><JB_job_number>8</JB_job_number>\n<JB_name>&lt;JB_owner&gt;bob&lt;</JB_name>\n"
            "<JB_owner>gc-ada</JB_owner></job_list>",
        ),
        ("condor", "7 bob\n8 gc-ada\n"),
    ],
)
def test_each_job_is_paired_with_its_own_owner(program, name, output):
    program(
        scheduler.COMMANDS[name].jobs.split()[0], f"echo \"$*\" | grep -q bob,gc-ada && printf %s '{output}'"
    )
    assert scheduler.jobs(name, [Account("bob", None), Account("gc-ada", None)]) == {
        "bob": ["7"],
        "gc-ada": ["8"],
    }
