"""Inputs in fragments, with the runners as processes on this machine."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest

from testbed.formats import job_specs
from testbed.onsite.runner.host.contents import OnDisk
from testbed.onsite.runner.job import MB, Limits
from testbed.onsite.runner.sandbox.executor import Executor
from tests.support import summing
from tests.support.sites.peers import practice, read, release, results
from tests.support.sites.runner import job_files, verdicts

pytestmark = pytest.mark.slow
RIGHT = {"a.py": summing.SOLUTION.encode()}
UNREPEATABLE = summing.GENERATOR.replace(
    '    if (!strcmp(argv[2], "count"))',
    """struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (kilobytes) base += now.tv_nsec;
    if (!strcmp(argv[2], "count"))""",
)


@pytest.fixture
def job(tmp_path_factory):
    def job(entries, ranked="5", generator=summing.GENERATOR, deals=None, **more):
        package = summing.write(tmp_path_factory.mktemp("package"), summing.files(ranked, generator))
        more = {"cache_dir": str(tmp_path_factory.getbasetemp() / "summing"), "is_trial": True} | more
        files = job_files(entries, problem=package.files, **more)
        fields = json.loads(files.pop("job.json")) | {
            "problem": package.manifest.model_dump(),
            "order_seed": "",
        }
        for entry in fields["entries"]:
            entry["deal"] = (deals or {}).get(entry["label"], {})
        return {"fields": fields, "files": files}

    return job


def together(start, nodes, **job):
    folders = [start(site, count, **job) for site, count in nodes.items()]
    release(*folders)
    return results(*folders)[0]


def test_each_rank_gets_its_own_and_the_input_is_the_same_in_any_shape(start, job):
    deals = {"cyclic": {"order": "cyclic", "weights": [0, 1, 1]}, "greedy": {"weights": [0, 0, 1]}}
    entries = {"blocks": RIGHT, "cyclic": RIGHT, "greedy": RIGHT}
    asked = job(entries, "5x100", deals=deals, gives_feedback=True, yardstick_seed="y")
    spread = together(start, {"alpha": 2, "beta": 1}, **asked)
    assert set(verdicts(spread).values()) == {"accepted"}, spread
    assert job_specs.read(asked["fields"]).read_result(spread).reference.rounds == []
    assert len(spread["reference"]["yardstick"][""]) == 1
    said = [entry["feedback"]["stderr"] for entry in spread["entries"].values()]
    assert said == [f"alpha,alpha,beta {owners} False\n" for owners in ("0 1 2", "1 2 1", "2 2 2")]

    alone = read(
        start(None, **job({"blocks": RIGHT}, "5x100", site="gamma", gives_feedback=True)) / "result.json"
    )
    assert alone["entries"]["blocks"]["feedback"]["stderr"] == "gamma 0 0 0 False\n"
    rounds = [entry["rounds"][0] for result in (spread, alone) for entry in result["entries"].values()]
    assert [(one["nodes"], one["page_cache"]) for one in rounds] == [(3, "warm")] * 3 + [(1, "warm")]
    assert len({one["input_sha256"] for one in rounds}) == 1


def test_a_node_that_is_dealt_too_much_refuses_only_that_entry(start, job, tmp_path):
    """The nodes' TMPDIR is `tmp_path`, and the site shows the folder that it is in."""
    looks = {"a.py": f"{summing.SOLUTION}import glob; assert not glob.glob('{tmp_path}/*/*/owners')".encode()}
    entries = {"greedy": RIGHT, "even": looks, "wrong": {"a.py": b"print(7)"}}
    asked = job(entries, "4x300", deals={"greedy": {"weights": [0, 1]}}, extra_paths=[str(tmp_path.parent)])
    result = together(start, {"alpha": 2}, **asked)
    assert verdicts(result) == {"greedy": "memory_limit", "even": "accepted", "wrong": "wrong_answer"}
    assert result["entries"]["greedy"]["detail"] == (
        "In round 1, the program was dealt more fragments than the 1 MB that a node may hold, on rank 1 of 2."
    )


def test_small_fragments_count_as_the_blocks_that_they_take(start, job):
    result = read(start(None, **job({"a": RIGHT}, "257")) / "result.json")
    assert verdicts(result) == {"a": "memory_limit"}


def test_a_node_that_keeps_the_generator_waiting_is_the_sites_fault(start, job):
    waits = summing.GENERATOR.replace("atol(argv[3])", "nanosleep(&(struct timespec){99}, 0)")
    asked = job({"a": RIGHT}, generator=waits)
    asked["fields"]["problem"]["limits"]["generate_seconds"] = 2
    fault = read(start(None, **asked) / "result.json")["fault"]
    assert (fault["kind"], "set TMPDIR" in fault["message"]) == ("site", True), fault


@pytest.mark.parametrize(("own_mb", "stopped"), [(0, ""), (60, "memory")])
def test_mapping_fragments_that_lie_in_memory_is_free(system_toolchain, tmp_path, own_mb, stopped):
    code = f"""import mmap, os, time
fragment = mmap.mmap(os.open("/input/fragments/0", os.O_RDONLY), 0, prot=mmap.PROT_READ)
fragment.find(b"x")
with open("/dev/shm/own", "wb") as file:
    file.writelines(bytes(1 << 20) for _ in range({own_mb}))
time.sleep(0.5)"""
    executor = Executor(tmp_path, sandbox=True, extra_paths=[], private=[])
    argv, limits = [os.path.realpath(sys.executable), "-IS", "-c", code], Limits(60, 48 * MB, MB, 99 * MB, 8)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        Path(folder, "0").write_bytes(bytes(50 * MB))
        inputs = {"fragments": OnDisk(Path(folder))}
        outcome = executor.run(argv, executor.empty_folder(), limits, inputs=inputs)
    assert (outcome.stopped, outcome.errors) == (stopped, b"")


def test_nodes_that_make_different_fragments_are_the_problems_fault(start, job):
    fault = together(start, {"alpha": 2}, **job({"a": RIGHT}, "4x1", UNREPEATABLE))["fault"]
    assert (fault["kind"], "on two nodes" in fault["message"]) == ("problem", True)


@pytest.mark.parametrize(
    ("ranked", "old", "new", "message"),
    [
        (
            "5",
            "sum += base + n",
            "sum += base",
            "On the input '2', the reference doesn't give the generator's",
        ),
        ("5", 'printf("%ld\\n", count)', 'puts("many")', "For `2 count`, the generator must print"),
        (
            "5",
            "atol(argv[3])",
            "(atol(argv[3]) == 4 ? exit(3), 0 : atol(argv[3]))",
            "3 on the input '5 fragment 4'",
        ),
        ("40x200", "", "", "Even on 4 nodes"),
        ("2000", "", "", "Even on 4 nodes"),
        ("4x1", summing.GENERATOR, UNREPEATABLE, "two different inputs from one seed"),
    ],
    ids=["answer", "count", "crash", "size", "blocks", "unrepeatable"],
)
def test_validation_finds_a_generators_faults(start, job, ranked, old, new, message):
    fault = read(start(None, **job({}, ranked, summing.GENERATOR.replace(old, new))) / "result.json")["fault"]
    assert (fault["kind"], message in fault["message"]) == ("problem", True), fault


@pytest.mark.parametrize(
    ("source", "detail"),
    [
        ({"file": "sample"}, "gave the right answer"),
        ({"generator": "generate.c", "kind": "3"}, "gave the right answer"),
        ({"generator": "generate.c", "kind": "3x900"}, "on rank 1 of 2"),
    ],
)
def test_a_practice_run_is_dealt_and_checked(start, job, source, detail):
    asked = job({"program": RIGHT})
    files = {name.removeprefix("problem/"): data for name, data in asked["files"].items() if "/kit/" in name}
    files |= asked["files"] | {"kit/generate.c": summing.GENERATOR.encode()}
    own = practice()["practice"] | {"input": source | {"name": "x"}, "check": True, "deal": {"pattern": [1]}}
    fields = asked["fields"] | {"kind": "practice", "practice": own}
    result = together(start, {"alpha": 1, "beta": 1}, fields=fields, files=files)
    assert detail in result["practice"]["detail"]
