import json
import os
import re
from pathlib import Path

import pytest

from portal.cli.contest.package_check import fitting, machine, wording
from portal.cli.contest.package_check.findings import Findings
from portal.cli.contest.package_check.machine import Machine
from portal.cli.main import main
from portal.contest.formats.problems.packages import bundled, read_folder
from tests.support import doubling, manual, summing
from tests.support.sites.runner import SYSTEM

LAPTOP = Machine(cpus=4, memory_mb=8000, has_mpi=True)
SCALING = """
shape = {type = "mpi", count = 2, nodes = 2, cpus = 1, network = true}
case = [{name = "two"}, {name = "many", count = 128, cpus = 64, memory_mb = 64000}]
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", SYSTEM["PATH"])

    def check(settings, files, *options):
        doubling.write(tmp_path / "doubling", settings, files)
        status = main(["problem", "check", "doubling", "--json", *options])
        printed = capsys.readouterr()
        return status, json.loads(printed.out), printed.err

    return check


def text(found):
    return wording.describe(Findings(**found))


@pytest.mark.slow
def test_cases_are_timed_and_a_failed_sample_is_explained(check):
    Path("mine.txt").write_text("500\n")
    samples = {
        "samples/right.c": "long twice(long n) { return n << 1; }",
        "samples/one-case.c": "long twice(long n) { return n == 500 ? 0 : 2 * n; }",
        "samples/wrong.c": "long twice(long n) { return n; }",
        "samples/broken.c": "long twice(long n) { return oops; }",
    }
    status, found, progress = check(
        doubling.WITH_HARNESS, doubling.HARNESS_FILES | samples, "--data", "secret=mine.txt"
    )
    assert (status, found["status"], found["sandbox"], found["not_tried"]) == (1, "failed", True, [])
    assert "Validating: round" in progress
    broken, one_case, right, wrong = found["samples"]
    for program in (found["reference"], right):
        figures = [(case["name"], case["seconds"], case["score"]) for case in program["cases"]]
        assert figures == [("made", 2e-6, 1), ("fixed", 2e-6, 4)]
        assert (program["verdict"], program["score"]) == ("accepted", pytest.approx(2))
    assert [case["verdict"] for case in one_case["cases"]] == ["accepted", "wrong_answer"]
    assert one_case["score"] is None
    assert "oops" in broken["log"]
    assert "The checker wanted 42." in wrong["log"]
    assert ["fixed", "accepted", "2e-06", "4"] in map(str.split, text(found).splitlines())
    assert text(found).endswith("not every sample is accepted: broken.c, one-case.c, wrong.c.")


@pytest.mark.slow
def test_without_a_sandbox_it_says_so_and_still_finds_a_fault(check, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bwrap").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    status, found, _ = check("", {"check.c": "int main(void) { return 0; }"})
    assert (status, found["sandbox"]) == (1, False)
    assert "The checker accepted garbage" in found["message"]
    assert "The sandbox: " in text(found)


@pytest.mark.slow
def test_sites_are_played_on_this_machine_and_a_missing_compiler_costs_one_sample(check, monkeypatch):
    monkeypatch.setenv("FC", "no-such-fortran")
    needs_peer = doubling.PROGRAM.replace(
        "long number;",
        'long number; char *getenv(const char *); if (*getenv("GRIDCHALLENGE_SIZE") != 50) return 1;',
    )
    status, found, _ = check("shape = {sites = 2}", {"samples/a.c": needs_peer, "samples/b.f90": "end\n"})
    assert (status, found["status"]) == (0, "passed"), found
    assert [sample["verdict"] for sample in found["samples"]] == ["accepted", "not_tried"]
    assert "no-such-fortran" in found["samples"][1]["detail"]
    assert "The network between sites" in text(found)


@pytest.mark.slow
def test_a_pool_is_played_on_as_many_nodes_as_are_asked_for(check, capsys):
    summing.write(Path("summing"), summing.files("4x300"))
    assert main(["problem", "check", "summing", "--nodes", "5"]) == 1
    assert "at most 4" in capsys.readouterr().err
    assert main(["problem", "check", "summing", "--nodes", "2", "--no-sandbox", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["reference"]["seconds"], found["samples"][0]["verdict"]) == (None, "accepted")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reference", "status", "message"), [("int main(void) { return 1; }", 3, "no GPU"), ("not C", 1, "build")]
)
def test_without_a_gpu_only_the_builds_can_fail(check, monkeypatch, reference, status, message):
    monkeypatch.setattr(Machine, "here", lambda needed: Machine(cpus=1, memory_mb=4000))
    ended, found, _ = check("shape = {gpus = 1}", {"reference.c": reference})
    assert ended == status
    assert message in found["message"]


def test_a_harness_for_mpi_is_unchecked_without_mpi(check, monkeypatch):
    monkeypatch.setattr(Machine, "here", lambda needed: Machine(cpus=1, memory_mb=4000))
    settings = SCALING + 'harness = {hand_in = ["twice.c"]}'
    status, found, _ = check(settings, {"harness/Makefile": "solve:\n"})
    assert (status, found["status"]) == (3, "unchecked")
    assert "no MPICH" in found["message"]


def test_nodes_become_one_and_what_is_lacking_is_named(tmp_path):
    fit = fitting.fit(doubling.write(tmp_path, SCALING).manifest, LAPTOP, {})
    two, many = (
        [case[key] for key in ("count", "nodes", "cpus", "memory_mb")] for case in fit.problem["case"]
    )
    assert (two, many) == ([2, 1, 2, 2048], [16, 1, 4, 8000])
    assert not fit.problem["shape"]["network"]
    assert fit.problem["case"][1]["seconds"] > fit.problem["case"][0]["seconds"] > 10
    network, short = fit.not_tried
    assert "between nodes" in network
    assert re.fullmatch(r"The case many .* only 4 CPUs.* at most 16 processes.* only 8000 MB .*", short)


def test_a_case_whose_data_set_is_elsewhere_is_left_out(tmp_path):
    package = doubling.write(tmp_path, doubling.WITH_HARNESS, doubling.HARNESS_FILES)
    fit = fitting.fit(package.manifest, LAPTOP, {})
    assert [case["name"] for case in fit.problem["case"]] == ["made"]
    assert "--data secret=PATH" in fit.not_tried[0]


@pytest.mark.parametrize(
    ("option", "message"),
    [("secrets=.", "Did you mean secret?"), ("secret=gone", "no file or folder called gone")],
)
def test_a_wrong_data_option_is_refused(check, option, message):
    status, found, _ = check(doubling.WITH_HARNESS, doubling.HARNESS_FILES, "--data", option)
    assert status == 1
    assert message in found["error"]


def test_the_sandbox_is_shown_the_shells_tools_but_not_the_home_folder(tmp_path, monkeypatch):
    for tool in ("bin/make", ".tools/shims/gcc"):
        (tmp_path / tool).parent.mkdir(parents=True)
        (tmp_path / tool).touch(0o755)
    monkeypatch.setattr(
        os, "environ", {"HOME": str(tmp_path), "PATH": f"{tmp_path}/bin:{tmp_path}/.tools/shims"}
    )
    shown = [folder for folder in machine.software_folders() if folder.startswith(str(tmp_path))]
    assert shown == [f"{tmp_path}/.tools", f"{tmp_path}/bin"]


@pytest.mark.parametrize("name", bundled())
def test_a_bundled_problem_is_a_starting_point(name, tmp_path):
    assert main(["problem", "new", str(tmp_path / "mine"), "--from", name]) == 0
    mine, original = read_folder(tmp_path / "mine"), bundled()[name]
    assert mine.manifest.model_dump() == original.manifest.model_dump() | {"name": "mine"}
    assert mine.files.keys() == original.files.keys()


@pytest.mark.parametrize("options", [["--help"], ["mine", "--from", "nothing"]])
def test_the_starting_points_are_listed(options, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    with pytest.raises(SystemExit):
        main(["problem", "new", *options])
    printed = "".join(capsys.readouterr())
    assert [name for name in bundled() if name not in printed] == []
    assert "skeleton" not in printed


@pytest.mark.slow
def test_the_commands_on_the_reference_page_work(tmp_path):
    for command in manual.section("starter-kits.md", "Starting a problem"):
        command.run(tmp_path, SYSTEM)
    generator = tmp_path / "doubles/generate.py"
    generator.write_text(generator.read_text().replace("500_000", "50_000"))
    remaking = manual.Command("\n".join(manual.section("starter-kits.md", "What a kit holds")))
    remaking.run(tmp_path, SYSTEM)
    printed = manual.command("starter-kits.md", "problem check").run(tmp_path, SYSTEM)
    assert re.search(r"plain\.py +ranked +accepted +\d", printed)
    assert printed.endswith("doubles passed validation on this machine, in the sandbox.\n")
