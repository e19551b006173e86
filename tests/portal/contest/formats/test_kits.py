import ast
import io
import re
import subprocess
import sys
import zipfile

import pytest

from portal.contest.formats import local_check
from portal.contest.formats.kits import starter_kit
from portal.contest.formats.packages import bundled, read_package
from testbed.onsite.runner.clock import clock
from tests.support.entries.packing import zip_of


def unpacked(package, tmp_path):
    zipfile.ZipFile(io.BytesIO(starter_kit(package))).extractall(tmp_path)
    return tmp_path / package.name


def changed(old, new):
    files = bundled()["objects"].files
    manifest = files["problem.toml"].decode()
    assert old in manifest
    return read_package(io.BytesIO(zip_of(files | {"problem.toml": manifest.replace(old, new)})))


def try_it(kit, *arguments):
    command = [sys.executable, "-I", "-S", "try.py", *arguments]
    result = subprocess.run(command, cwd=kit, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return result.returncode, result.stdout


@pytest.fixture
def kit(tmp_path):
    return unpacked(bundled()["objects"], tmp_path / "my downloads")


@pytest.mark.parametrize("package", bundled().values(), ids=bundled())
@pytest.mark.slow
def test_the_readme_commands_work(package, tmp_path):
    kit = unpacked(package, tmp_path)
    commands = re.search(r"```sh\n(.*?)```", (kit / "README.md").read_text(), re.DOTALL)[1]
    printed = subprocess.run(["sh", "-ec", commands], cwd=kit, check=True, stdout=subprocess.PIPE, text=True)
    tried = re.findall(r"^(\S+) +right, in", printed.stdout, re.MULTILINE)
    assert tried == ["sample", *package.manifest.inputs.gate, package.manifest.inputs.ranked]


@pytest.mark.parametrize("package", bundled().values(), ids=bundled())
def test_no_fast_solution_is_given_away(package):
    kit = zipfile.ZipFile(io.BytesIO(starter_kit(package)))
    everything = b"".join(map(kit.read, kit.namelist()))
    for secret in (package.files[package.manifest.programs.reference], *package.samples().values()):
        assert secret not in everything


def test_the_generator_and_checker_are_private_unless_listed(tmp_path):
    kit = unpacked(changed('include = ["generate.c", "check.py"]', ""), tmp_path)
    assert {path.name for path in kit.iterdir()} == {
        *("README.md", "statement.md", "try.py", "try.json", "try.lib"),
        *("sample.pbm", "sample.answer", "slow.c"),
    }
    assert try_it(kit, "slow.c")[0] == 0


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("a.py", "print(-1)", "wrong: printed '-1', and the answer is"),
        ("a.py", "pass", "wrong: printed nothing"),
        ("a.py", "raise ValueError('oh dear')", "ValueError: oh dear"),
        ("a.c", "#include <signal.h>\nint main(void) { raise(SIGSEGV); }", "crashed: Segmentation fault"),
        ("a.c", "not C", "The build failed"),
        ("a.f90", "print *, -1\nend", "wrong: printed '-1'"),
        (
            "A.java",
            "package a.b; class A { public static void main(String[] x) { System.out.println(-1); } }",
            "wrong: printed '-1'",
        ),
        ("a.go", "func main() {}", "Send one .c"),
    ],
)
def test_a_failure_is_explained(kit, name, source, message):
    (kit / name).write_text(source)
    status, output = try_it(kit, name)
    assert status == 1
    assert message in output


def test_an_endless_program_is_stopped(tmp_path):
    kit = unpacked(changed("\nseconds = 10", "\nseconds = 0.2"), tmp_path)
    (kit / "a.py").write_text("import time; time.sleep(1000)")
    assert "stopped at the time limit of 0.2 s" in try_it(kit, "a.py")[1]


def test_a_failing_input_is_saved_and_can_be_made_again(kit):
    (kit / "a.py").write_text(f"print({(kit / 'sample.answer').read_text()})")
    again = try_it(kit, "a.py")[1].split("add: ")[1].split()
    saved = (kit / "failed-image.pbm").read_bytes()
    (kit / "failed-image.pbm").unlink()
    assert try_it(kit, "a.py", *again)[0] == 1
    assert (kit / "failed-image.pbm").read_bytes() == saved


def test_a_folder_is_built_with_make(kit):
    (kit / "mine").mkdir()
    (kit / "mine/Makefile").write_text("solve:\n\tcc -o solve ../slow.c\n")
    assert "The build failed" in try_it(kit, "mine")[1]  # The judge would not get that file.
    (kit / "mine/Makefile").write_text("solve:\n\tcc -o solve slow.c\n")
    (kit / "mine/slow.c").write_bytes((kit / "slow.c").read_bytes())
    status, output = try_it(kit, "mine", "--only", "spiral")
    assert status == 0
    assert re.search(r"spiral +right", output)


def test_the_local_check_builds_and_runs_as_the_sites_do(kit):
    assert local_check.STACK_BYTES == clock.MAX_STACK
    deep = 'int main() { volatile char big[32 << 20]; big[0] = 0; __builtin_puts("0"); return big[0]; }'
    (kit / "deep.c").write_text(deep)
    assert "All right." in try_it(kit, "deep.c", "--only", "empty")[1]


def test_copies_are_started_as_the_judge_does(tmp_path):
    kit = unpacked(changed('type = "single"\ncount = 1', 'type = "multiple"\ncount = 2'), tmp_path)
    assert "2 processes on 1 node" in (kit / "README.md").read_text()
    (kit / "ranks.py").write_text("import os; print(os.environ['GRIDCHALLENGE_RANK'], end='/')")
    assert "printed '0/1/'" in try_it(kit, "ranks.py")[1]


def test_what_try_py_imports_is_written_for_python_3_9(kit):
    library = zipfile.ZipFile(kit / "try.lib")
    assert "webencodings/LICENSE" in library.namelist()
    for name in library.namelist():
        if name.endswith(".py"):
            text = library.read(name).decode()
            ast.parse(text, feature_version=(3, 9))
            assert " | None" not in text or "from __future__ import annotations" in text, name
