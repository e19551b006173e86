import argparse
import json
import subprocess
import sys
from pathlib import Path

import pytest

from portal.cli.contest import problem
from portal.contest.formats.problems.packages import read_folder, read_package
from portal.server.errors import CommandError
from tests.support import manual


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    parser = argparse.ArgumentParser()
    problem.register(parser.add_subparsers())

    def run(*arguments):
        args = parser.parse_args(["problem", *arguments, "--json"])
        assert args.run(args) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("folder", "name"),
    [("sums", "sums"), ("a/Größte Summe_2", "grosste-summe-2"), ("2027", "problem-2027"), ("+", "problem")],
)
def test_a_new_problem_is_named_after_its_folder(run, folder, name):
    assert run("new", folder)["name"] == read_folder(folder).name == name


def test_nothing_is_written_over(run):
    Path("mine").mkdir()
    Path("mine/check.py").write_text("precious")
    for taken in ("mine", "mine/check.py"):
        with pytest.raises(CommandError, match="already exists"):
            run("new", taken)
    assert Path("mine/check.py").read_text() == "precious"


def test_a_new_repository_counts_as_empty(run):
    Path("mine/.git").mkdir(parents=True)
    assert "problem.toml" in run("new", "mine")["files"]


def test_packing_from_inside_the_folder_is_repeatable(run, monkeypatch, tmp_path):
    run("new", "sums")
    monkeypatch.chdir("sums")
    first = run("pack", ".")
    assert first == run("pack", ".")
    assert "reference.c" not in first["public_files"]
    with (tmp_path / "sums.zip").open("rb") as packed:
        assert read_package(packed).digest == first["digest"]
    with pytest.raises(CommandError, match="inside the problem's folder"):
        run("pack", ".", "--out", "x.zip")


def test_faults_are_one_line_messages(run):
    run("new", "sums")
    with pytest.raises(CommandError, match=r"Can't write nowhere/x\.zip: No such file"):
        run("pack", "sums", "--out", "nowhere/x.zip")
    Path("sums/check.py").unlink()
    with pytest.raises(CommandError, match=r"programs\.checker names 'check\.py'"):
        run("pack", "sums")


def test_the_commands_in_the_guide_work(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    commands = "\n".join(manual.section("problem-author.md", "Writing a problem"))
    printed = subprocess.check_output(["sh", "-ec", commands], cwd=tmp_path, text=True)
    assert printed.count("All right.") == commands.count("try.py") > 0
