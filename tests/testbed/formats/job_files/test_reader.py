import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.formats.decoding import Undecodable
from testbed.formats.job_files import JobFileError, read_job
from testbed.schedulers.shapes import Shape
from tests.support import paths

INPUTS = paths.INPUTS / "jobs"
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
        job = read_job(data)
        assert (job.shape.type, job.shape.count) == (expected["type"], expected["count"])
        assert list(job.arguments) == expected.get("arguments", list(job.arguments))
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
        ("argumnets = 1\nqueue", "argumnets on line 1 .* Did you mean arguments"),
        ("Dear all, here is my job.", "not a Slurm or PBS script"),
        ("arguments = $$(Memory)\nqueue", r"\$\$\(Memory\)"),
        ("arguments = $RANDOM_CHOICE(1,2) $Fn(a)\nqueue", r"\$RANDOM_CHOICE\(1,2\), \$Fn\(a\)"),
        ("a = $ENV(HOME)\nenvironment = A=$(a)\nqueue", r"\$ENV\(HOME\)"),
        ("arguments = $(cut\nqueue", r"\$\(cut"),
        ("arguments = $(Process:0)\nqueue 2", "GRIDCHALLENGE_RANK"),
        ("arguments = $(a)\nqueue a from (\n1\n2\n)", "each item of a list"),
        ("if defined a\narguments = 1\nendif\nqueue", "if on line 1"),
        ("universe = parallel\nexecutable = run.sh\narguments = ring 1\nqueue", "may be the program"),
        ("&(rsl_substitution=(A $(HOME)))(arguments=$(A)/b)", r"\$\(HOME\)"),
        ("<argument>${GLOBUS_USER_HOME}/a</argument>", "GLOBUS_USER_HOME"),
        ("&(count=2)\x01", "not text"),
        pytest.param("&" + " " * 1_000_000, "limit of 1 MB", id="too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(JobFileError, match=cause):
        read_job(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        "executable = a\narguments = $ENV(HOME)\ninput = data\nrequest_gpus = x\nrequest_memory=much\nqueue",
        "&(arguments=$(HOME))(stdin=data)(gpus=1)(maxMemory=much)",
        "<argument>${HOME}</argument><stdin>data</stdin><gpus>1</gpus><maxMemory>much</maxMemory>",
        "#SBATCH --gpus=some --mem=much\n./solve $HOME < data",
        "#PBS -l select=1:ngpus=some,mem=much\n./solve $HOME < data",
    ],
)
def test_a_refusal_names_all_its_causes(text):
    with pytest.raises(JobFileError) as refusal:
        read_job(text.encode())
    assert [
        cause for cause in ("HOME", "standard input", "gpus", "much") if cause not in str(refusal.value)
    ] == []


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("a_b = 1\nab = 2\narguments = $(A_B) $(ab) $(c:3) $(Process) $(DOLLAR)(x)", "1 2 3 0 $(x)"),
        ("arguments = $(size$(n))\nn = 2\nsize2 = large", "large"),
        ("flags = -v\nflags = $(flags) -q\nargs = $(flags)", "-v -q"),
        ("executable = /usr/bin/python3\narguments = -u solve.py 8", "8"),
        ("universe = parallel\nexecutable = /etc/openmpiscript\narguments = ring 8", "8"),
        ("universe = parallel\nexecutable = ring\narguments = laps 8", "laps 8"),
    ],
)
def test_a_submit_file_gives_the_program_its_own_arguments(text, arguments):
    assert read_job(f"{text}\nqueue".encode()).arguments == tuple(arguments.split())


def test_rsl_variables_are_expanded():
    job = read_job(b'&(rsl_substitution=(A in)(B $(A)#put))(arguments=$(B)/a $(A) # "b c")(stdout=$(HOME)/a)')
    assert job.arguments == ("input/a", "inb c")


def test_each_command_that_is_not_used_has_a_note():
    names = ["getenv", "transfer_input_files", "requirements", "+ProjectName", "periodic_release", "colour"]
    job = read_job(
        "".join(["executable = a\n", *(f"{name} = $ENV(X)\n" for name in names), "queue"]).encode()
    )
    assert [note.split()[0] for note in job.notes] == names


@pytest.mark.parametrize(
    "text",
    [
        "# 表\nexecutable = a\noutput = 表\narguments = {}\nqueue",
        "(* 表 *)\n&(executable=a)\n(stdout=表.txt)\n(arguments={})",
        "<!-- 表 -->\n<job>\n\n<argument>{}</argument></job>",
        "#!/bin/sh\n#SBATCH -n 1 # 表\n\n./solve {} # 表",
    ],
)
def test_only_the_bytes_that_matter_need_an_encoding(text):
    assert read_job(text.format("x").encode("cp932")).arguments == ("x",)
    data = text.format("山田").encode("cp932")
    with pytest.raises(Undecodable, match="not UTF-8"):
        read_job(data)
    assert read_job(data, "cp932").arguments == ("山田",)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text(" \"'()=&$#^a\\")))
def test_quoted_arguments_arrive_unchanged(words):
    written = " ".join('"' + word.replace('"', '""') + '"' for word in words)
    assert list(read_job(f"&(arguments={written})".encode()).arguments) == words
