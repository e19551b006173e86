"""A package's cases, scores, harness and data sets are checked, and all its mistakes are named at once."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.contest.formats.problems.packages import PackageError, read_package, zip_files

TOP = 'format = 1\nname = "sum"\ntitle = "Sum"\n'
PROGRAMS = '[programs]\ngenerator = "generate.py"\nchecker = "check.py"\nreference = "own/kernel.c"\n'
FILES = {
    "statement.md": b"Add them.\n",
    "generate.py": b"print(1)\n",
    "check.py": b"pass\n",
    "own/kernel.c": b"int kernel(void) { return 1; }\n",
    "harness/Makefile": b"solve: main.c kernel.c\n",
    "big.answer": b"123456\n",
}
HARNESS = '[harness]\nhand_in = ["kernel.c"]\n'
CASE = '[[case]]\nname = "a"\n'
DATA = f'[[data]]\nname = "big"\nsha256 = "{"0" * 64}"\nsize_mb = 1\n'
USED = CASE + 'data = "big"\n' + DATA
SITES = "[shape]\nsites = 2\n"
POOL = "[shape]\npool = true\n"
FRAGMENTS = "[inputs]\nfragments = true\n"
MPI = '[shape]\ntype = "mpi"\n'
EVERYTHING = (
    f'{TOP}languages = ["c"]\n{PROGRAMS}{HARNESS}[score]\nunit = "GB/s"\nclock = "harness"\n'
    f'[environment]\nOMP_PROC_BIND = "true"\n[shape]\ncpus = 1\n[[case]]\nname = "b"\ncpus = 2\nwork = 2\n'
    f'{CASE}data = "big"\nwork = 1.5\n{DATA}generate = "huge"\nseed = "s"\nanswer = "big.answer"\n'
)


def read(manifest, files=None, **options):
    packed = zip_files(FILES | {"problem.toml": manifest.encode()} | (files or {}))
    return read_package(io.BytesIO(packed), **options)


def mistakes(manifest, files=None):
    with pytest.raises(PackageError) as caught:
        read(manifest, files, is_new=True)
    assert str(caught.value).splitlines() == caught.value.mistakes
    return caught.value.mistakes


def test_a_package_may_use_every_feature():
    cases = read(EVERYTHING, is_new=True).manifest.cases
    assert [(one.name, one.input, one.shape.cpus) for one in cases] == [("b", "ranked", 2), ("a", "", 1)]


def test_a_pool_needs_one_node_and_room_for_its_fragments():
    manifest = read(TOP + PROGRAMS + FRAGMENTS + POOL + "sites = 3\n[limits]\ninput_mb = 10").manifest
    assert (manifest.shape.sites, manifest.shape.nodes) == (3, 4096)
    assert (str(manifest.job_shape), manifest.job_memory_mb) == ("1 process on 1 node", 1034)


def test_a_sample_in_fragments_is_numbered_from_0():
    sample = {"kit/sample/0": b"1", "kit/sample/2": b"2", "kit/sample.answer": b"3"}
    (mistake,) = mistakes(TOP + PROGRAMS + FRAGMENTS, sample)
    assert "named 0, 1, 2" in mistake


def test_data_sets_need_no_generator_and_a_public_one_needs_no_case():
    public = DATA.replace("big", "small").replace("0", "1") + "public = true\n"
    manifest = TOP + PROGRAMS.replace('generator = "generate.py"', "") + USED + public
    assert [one.name for one in read(manifest).manifest.data] == ["big", "small"]


@pytest.mark.parametrize(
    ("added", "reason"),
    [
        (CASE + CASE, "case[2].name is 'a', as is that of case[1]"),
        (USED + DATA, "data[2].name is 'big', as is that of data[1]"),
        (CASE + "[[case]]\ncpus = 0", "case[2].name is missing"),
        (CASE + 'cpus = "2"', "case[\"a\"].cpus must be a whole number from 0 to 65536, not '2'"),
        (CASE + "seconds = true", 'case["a"].seconds must be a number'),
        (CASE + "cpu = 2", "'case[\"a\"].cpu' is not a setting. Did you mean cpus?"),
        ('[[case]]\nnmae = "a"', "Did you mean name?"),
        ('[case]\nname = "a"', "sections that each start with [[case]]"),
        ("".join(f'[[case]]\nname = "n{n}"\n' for n in range(65)), "case must be up to 64 sections"),
        ('[[cases]]\nname = "a"\n[score]\nunit = "x"', "Did you mean case?"),
        ('[[harness]]\nhand_in = ["a.c"]', "harness must be a section that starts with [harness]"),
        ('[harness]\nhandin = ["a.c"]', "'harness.handin' is not a setting. Did you mean hand_in?"),
        ("[shape]\nseconds = 3", "'shape.seconds' is not a setting. It belongs under [limits]"),
        ('[limits]\nlanguages = ["c"]', "Move languages above the first [section]"),
        ('[environment]\nlanguages = ["c"]', "Move languages above the first [section]"),
        (CASE + 'languages = ["c"]', "Move languages above the first [section]"),
        (CASE + 'input = "x"\ndata = "big"\n' + DATA, 'case["a"] has both input and data'),
        (USED + '[[case]]\nname = "b"\ndata = "bug"', "'bug', which is not a data set. Did you mean big?"),
        (DATA, 'data["big"] is hidden and used by no case'),
        (USED.replace("size_mb = 1", ""), 'data["big"].size_mb is missing'),
        (USED + 'path = "/a"\ngenerate = "b"', 'data["big"] has both path and generate'),
        (USED + 'seed = "1"', 'data["big"].seed has no effect'),
        (USED + 'answer = "big.answers"', "data[\"big\"].answer names 'big.answers', which is not in"),
        (USED + DATA.replace("big", "copy") + "public = true", 'data["big"].sha256 is that of a public'),
        (USED + 'generate = "x"\n[kit]\ninclude = ["generate.py"]', 'data["big"].seed must be set'),
        (USED + 'answer = "big.answer"\n[kit]\ninclude = ["big.answer"]', "a hidden data set's answer"),
        (CASE + "count = 2", 'case["a"].count must be 1'),
        (MPI + CASE + "nodes = 2", 'case["a"] can\'t be run. A job of 1 MPI process on 2 nodes'),
        (MPI + "pool = true", "a problem with a pool has one process on each node"),
        (POOL + CASE + "nodes = 2", 'case["a"].nodes can\'t be set with a pool'),
        (POOL + HARNESS, "[harness] can't be used across sites, and shape.pool is true"),
        (FRAGMENTS + MPI, 'inputs.fragments needs shape.type = "single"'),
        (FRAGMENTS + "stdin = true", "inputs.stdin can't be used with inputs.fragments"),
        (FRAGMENTS + HARNESS, "[harness] can't be used with inputs.fragments"),
        ("[limits]\ninput_mb = 5", "limits.input_mb has no effect"),
        (MPI + CASE + "count = 4\ncpus = 2", 'case["a"].cpus is 2, too few for 4 processes'),
        (
            MPI + CASE + "count = 200",
            'limits.processes is too low for the 200 processes on a node of case["a"]',
        ),
        (MPI + "count = 4\n" + CASE + "count = 1\ncpus = 1", "shape.cpus must be set"),
        (CASE + '[[case]]\nname = "b"\ncpus = 2', 'case["a"].cpus must be set'),
        (MPI + "[inputs]\nstdin = true", "inputs.stdin can't be used"),
        ('[score]\nunit = "x"', "score.unit needs a [[case]]"),
        ('[score]\nunit = "x"\n' + CASE, 'case["a"].work is missing'),
        ('[score]\nunit = "x"\n' + CASE + "work = 0", 'case["a"].work must be a number above 0'),
        (CASE + "weight = 0", "case.weight is 0 in every case"),
        (CASE + "weight = 1e-9", 'case["a"].weight must be 0, or a number from 0.001 to 1000'),
        (CASE + "weight = nan", 'case["a"].weight must be 0, or'),
        (CASE + "work = 1", "score.unit is missing"),
        ('[score]\nclock = "harness"', "there is no [harness]"),
        ("[harness]", "harness.hand_in is missing"),
        ("[harness]\nhand_in = []", "harness.hand_in is empty"),
        ('[harness]\nhand_in = ["a.c", "a.c"]', "lists 'a.c' more than once"),
        ('[harness]\nhand_in = ["Makefile/a.c"]', "both a file and a folder"),
        ('[harness]\nhand_in = ["kernel.c", "kernel.h"]', "the reference needs 'own/kernel.h' too"),
        (HARNESS + 'folder = "harnes"', "missing or has no files. Did you mean harness?"),
        (HARNESS + 'folder = "own"\nbuild = ["true"]', "'own/kernel.c' would give the reference solution"),
        (HARNESS + "build = []", "harness.build is empty"),
        (HARNESS + 'build = ["make solve"]', "one argument in each string"),
        (SITES + HARNESS, "[harness] can't be used across sites"),
        (SITES + USED, "[[data]] can't be used across sites"),
        (SITES + '[inputs]\noutput_file = "o"', "inputs.output_file can't be used across sites"),
        (SITES + CASE + "gpus = 1", 'case["a"].gpus can\'t differ from shape.gpus'),
        ('[environment]\nPATH = "/bin"', "environment.PATH can't be set"),
        ('[environment]\nGRIDCHALLENGE_CLOCK = "x"', "environment.GRIDCHALLENGE_CLOCK can't be set"),
        (
            "[environment]\nOMP_STACKSIZE = 4",
            "environment.OMP_STACKSIZE must be up to 1000 characters in quotes",
        ),
        ('[environment]\n"A B" = "x"', "'environment.A B' must be named with"),
        (
            '[environment]\nOMP_NUM_THREADS = "2"\n[shape]\ncpus = 1\n'
            + CASE
            + '[[case]]\nname = "b"\ncpus = 2',
            "environment.OMP_NUM_THREADS would give every case the same",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_one_mistake_gets_one_message(added, reason):
    [message] = mistakes(TOP + PROGRAMS + added)
    assert reason in message


@pytest.mark.parametrize(
    ("added", "user"),
    [
        ("", "inputs.ranked"),
        (CASE, 'case["a"]'),
        (USED + 'generate = "x"', 'data["big"].generate'),
        (USED + '[inputs]\ngate = ["x"]', "inputs.gate"),
    ],
)
def test_what_needs_a_missing_generator_is_named(added, user):
    manifest = TOP + PROGRAMS.replace('generator = "generate.py"', "") + added
    assert mistakes(manifest) == [f"problem.toml: programs.generator is missing, and {user} needs it."]


@pytest.mark.parametrize(
    ("added", "files", "reason"),
    [
        (HARNESS + 'folder = "other"', {"other/main.c": b""}, "'other' has no Makefile"),
        (HARNESS + 'folder = "samples"', {"samples/a.c": b""}, "would give the sample entries"),
        (HARNESS, {"harness/kernel.c": FILES["own/kernel.c"]}, "'harness/kernel.c' would give the reference"),
        (
            '[harness]\nhand_in = ["kernel.c", "more.c", "same.h"]',
            {"own/more.c": b"more", "kit/more.c": b"more", "own/same.h": b"same", "harness/same.h": b"same"},
            "'more.c' would give the reference",
        ),
        ('[harness]\nhand_in = ["a.c", "b.c"]', {"own/a.c": b"a", "own/b.c": b"b"}, "must be one of the"),
        (HARNESS + USED + 'answer = "big.answer"', {"harness/x": b"123456\n"}, 'give data["big"].answer'),
        (USED + 'answer = "big.answer"', {"big.answer": b"1" * 70_000}, "larger than limits.output_kb"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_file_that_does_not_fit_the_settings_is_named(added, files, reason):
    [message] = mistakes(TOP + PROGRAMS + added, files)
    assert reason in message


@pytest.mark.parametrize(
    ("languages", "added"), [("c", '[shape]\ntype = "java"'), ("java", MPI), ("cpp", HARNESS)]
)
def test_the_languages_must_suit_the_shape_and_the_harness(languages, added):
    [message] = mistakes(f'{TOP}languages = ["{languages}"]\n{PROGRAMS}{added}')
    assert message.startswith("problem.toml: languages")


def test_all_mistakes_of_settings_and_files_come_at_once():
    manifest = (
        TOP.replace('"sum"', '"Sum"')
        + PROGRAMS.replace("check.py", "chek.py")
        + '[limits]\nmemory = 1\nseconds = 0\n[score]\nclock = "harness"\n'
        + f'{CASE}cpus = -1\n[[case]]\nname = "b"\ncount = 2\n'
    )
    found = mistakes(manifest, {"statement.md": b"![](gone.png)", "kit/try.py": b""})
    expected = (
        *("'limits.memory' is not", ": name must be", "limits.seconds must", 'case["a"].cpus must'),
        *(
            'case["b"].count must',
            "score.clock is",
            "'gone.png' is not in",
            "programs.checker names",
            "'try.py'",
        ),
    )
    assert len(found) == len(expected)
    assert [part for part, message in zip(expected, found, strict=True) if part not in message] == []


def test_the_list_of_mistakes_has_an_end():
    found = mistakes(TOP + "".join(f"key{number} = 1\n" for number in range(500)) + PROGRAMS)
    assert (len(found), found[-1]) == (101, "Only the first 100 mistakes are listed.")


LINES = EVERYTHING.splitlines()
VALUES = ("0", "2", "1.5", "true", '""', '"x"', "[]", '["x"]', "[1]", "[{}]", "{}", "{a = 1}", "1979-05-27")


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.sampled_from(range(len(LINES))), st.sampled_from((None, *VALUES)), max_size=4))
def test_any_damage_to_a_manifest_gets_messages_and_no_other_error(changes):
    lines = list(LINES)
    for index, value in changes.items():
        lines[index] = f"{lines[index].partition(' =')[0].strip('[]')} = {value}" if value else ""
    try:
        found = [case.label for case in read("\n".join(lines), is_new=True).manifest.cases]
    except PackageError as error:
        found = error.mistakes
    assert found
    assert len(set(found)) == len(found)


def test_a_package_of_the_first_release_keeps_its_digest():
    """That release repaired the line ends of C, and left Rust alone."""
    package = read(TOP + PROGRAMS, {"notes.rs": b"a\r\n", "notes.c": b"a\r\n"})
    assert (package.files["notes.rs"], package.files["notes.c"]) == (b"a\r\n", b"a\n")
    assert package.digest == "a15e6d873a6df74f13afdf3c023b8249b1c015d12f73bebd910270ad1607c904"


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("plot.pgn", "must end in one of .gif"),
        ("own/kernel.c", "must end in one of .gif"),
        ("plots.png", "is not in the package. Did you mean plot.png?"),
        ("https://example.org/plot.png", "not a file in or below the statement's folder"),
        ("../plot.png", "not a file in or below the statement's folder"),
    ],
)
def test_a_missing_image_stops_a_new_package_but_not_a_stored_one(target, reason):
    files = {"statement.md": f"![A plot]({target})".encode(), "plot.png": b"png"}
    [message] = mistakes(TOP + PROGRAMS, files)
    assert message.startswith(f"statement.md: the image '{target}'")
    assert reason in message
    assert read(TOP + PROGRAMS, files).statement_images() == {}


def test_images_are_found_beside_the_statement():
    text = "![a](./img/a%20b.png) [![b][ref]](x) `![c](c.png)`\n\n[ref]: <é.SVG>"
    files = {"doc/s.md": text.encode(), "doc/img/a b.png": b"a", "doc/é.SVG": b"b", "doc/c.png": b"c"}
    manifest = f'{TOP}statement = "doc/s.md"\n{PROGRAMS}'
    assert read(manifest, files, is_new=True).statement_images() == {"img/a b.png": b"a", "é.SVG": b"b"}
    assert "two files called 'é.SVG'" in mistakes(manifest, files | {"kit/é.SVG": b"other"})[0]
