import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.job_files import JobFileError, read_job
from testbed.jobs.shapes import Shape

INPUTS = Path(__file__).parents[2] / "inputs" / "jobs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text())
SAVED_AS = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "pasted": lambda text: ("\n\n  " + text.replace(" ", "\u00a0").replace("\n", " \n  ")).encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("name", EXPECTED)
def test_descriptions_as_people_bring_them(name, save):
    expected, data = EXPECTED[name], save((INPUTS / name).read_text())
    if expected["result"] == "accept":
        shape = read_job(data).shape
        assert (shape.type, shape.count) == (expected["type"], expected["count"])
    else:
        with pytest.raises(JobFileError) as refusal:
            read_job(data)
        assert refusal.value.ambiguous == (expected["result"] == "ambiguous")


@pytest.mark.parametrize(
    "text",
    [
        """(* Two nodes *) & (Executable = solve) (job_type = MPI) (count = "4") (hostCount=2)
        (arguments = "two ""words"" " 'it''s' ^!$(x)!) (environment = (A "b c") (D ""))
        (maxWallTime=2) (maxMemory=512) (stdout=out.txt)""",
        """<?xml version="1.0"?><g:job xmlns:g="urn:gram"><executable>solve</executable><jobType>mpi</jobType>
        <count>4</count><hostCount>2</hostCount><argument>two "words"</argument><argument>it's</argument>
        <argument>$(x)</argument><environment><name>A</name><value>b c</value></environment>
        <environment><name>D</name><value/></environment><maxWallTime>2</maxWallTime>
        <maxMemory>512</maxMemory><stdout>out.txt</stdout></g:job>""",
        """# Two nodes
        name = solve
        Universe = grid
        executable = $(name)
        environment = "A='b c' D="
        arguments = "'two ""words"" ' \\
            'it''s' $'('x)"
        globus_rsl = (jobtype=mpi)(count=4)(hostcount=2)
        request_memory = 0.5 GB
        allowed_execute_duration = 120
        output = out.$(Process)
        Queue""",
    ],
    ids=["rsl", "xml", "condor"],
)
def test_the_three_languages_describe_the_same_job(text):
    job = read_job(text.encode())
    assert (job.shape, job.executable) == (Shape("mpi", 4, 2), "solve")
    assert [word.strip() for word in job.arguments] == ['two "words"', "it's", "$(x)"]
    assert (job.environment, job.wall_seconds, job.memory_mb) == ({"A": "b c", "D": ""}, 120, 512)
    (note,) = job.notes
    assert "out" in note
    assert "is not used" in note


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("&(executable=solve)", Shape()),
        ("&(executable=solve)(count=3)", Shape("multiple", 3)),
        ("'&(executable=“my solve”)(count=2)(jobtype=mpi)'\n", Shape("mpi", 2)),
        ("# mine\n&(count=2)(count=2)(&(jobtype=mpi))", Shape("mpi", 2)),
        ("executable = solve\nqueue 5", Shape("multiple", 5)),
        ("universe = java\nexecutable = A.class\narguments = A\nqueue", Shape("java")),
    ],
)
def test_the_shape(text, shape):
    job = read_job(text.encode())
    assert (job.shape, job.arguments) == (shape, ())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("&", "describes no job"),
        ("&(executable=solve)(cuont=4)", "cuont on line 1 .* Did you mean count"),
        ("&(executable=solve)\n(stdin=data)", "stdin on line 2"),
        ("&(jobtype=condor)", "standard universe.*single"),
        ("&(jobtype=mpi)(count=4", "cut short"),
        ("&(count=0)", "whole number"),
        ("&(count=4 8)", "one value"),
        ("&(count>=4)", "Expected '='"),
        ("&(count=2)(hostcount=3)", "node empty"),
        ("&(count=2)(jobtype=single)", "one process, not 2"),
        ("&(count=2)(count=3)", "disagree"),
        ("&(count=2) (* note (jobtype=mpi)", "comment on line 1"),
        ("&(executable=$(HOME)/a)", "not expanded"),
        ("+(&(count=1))(&(count=2))", "only one job"),
        ("&(environment=(A-B 1))", "can't name a variable"),
        ("&(arguments=" + "(" * 5000, "nested"),
        ("<count>4</count><jobtyp>mpi</jobtyp>", "Did you mean jobType"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><count>&b;</count>', "entities"),
        ("<count>4</count> mpi", "in no element"),
        ("universe = parallel\nmachine_count = 3", "no queue line"),
        ("executable = a\nqueue\nuniverse = parallel", "Line 3 comes after queue"),
        ("executable = a\nmachine_count = 3\nqueue", "universe = parallel"),
        ("universe = standard\nqueue", "no longer"),
        ("universe = parallel\nqueue 2", "separate jobs"),
        ("arguments = $(Process)\nqueue 2", "doesn't set"),
        ("a = $(a)$(a)\narguments = $(a)\nqueue", "no end"),
        ("requirements = Memory > 1\nqueue", "requirements on line 1"),
        ("#!/bin/sh\nmpiexec solve", "Line 2"),
        pytest.param("&" + " " * 1_000_000, "limit of 1 MB", id="too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(JobFileError, match=cause):
        read_job(text.encode())


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text(" \"'()=&$#^a\\")))
def test_quoted_arguments_arrive_unchanged(words):
    written = " ".join('"' + word.replace('"', '""') + '"' for word in words)
    assert list(read_job(f"&(arguments={written})".encode()).arguments) == words
