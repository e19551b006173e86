"""Running the site's programs, and reading what schedulers print."""

import re

import pytest

from testbed.agent import scheduler, system


def test_a_program_gets_all_its_input_while_its_output_is_read():
    assert system.run(["cat"], stdin="x" * 1_000_000) == (True, "x" * 1_000_000, "")


def test_a_program_may_ignore_its_input():
    assert system.run(["sh", "-c", "echo no >&2; exit 3"], stdin="x" * 1_000_000) == (False, "", "no\n")


def test_an_endless_flood_is_cut_and_stopped(monkeypatch):
    monkeypatch.setattr(system, "MAX_OUTPUT", 1000)
    ran = system.run(["yes"], seconds=0.5)
    assert (ran.ok, ran.errors) == (False, "Stopped after 0.5 s.")
    assert len(ran.output) <= 1000 + 65536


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
        (
            "pbs",
            "Job Id: 7\n    Job_Name = a\n    Job_Owner = bob@fe\n\n"
            "Job Id: 8\n    Job_Name = Job_Owner = bob\n    Job_Owner = gc-ada@fe\n",
        ),
    ],
)
def test_each_job_is_paired_with_its_own_owner(name, output):
    jobs = re.finditer(scheduler.COMMANDS[name].job_pattern, output)
    assert [(job["id"], job["owner"]) for job in jobs] == [("7", "bob"), ("8", "gc-ada")]
