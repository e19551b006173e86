"""What the scripts decide. They run in a copy, where the programs that they start only record the call."""

import os
import pty
import shutil
import subprocess
import sys

import pytest

from tests.support import manual
from tests.support.paths import CHECKOUT

ON_POSTGRESQL = "python -m tests.support.servers pytest"
RECORD = '#!/bin/sh\necho "${0##*/} $*" >>"$CALLS"\n[ "${0##*/}" != "$FAILING" ]\n'


class Checkout:
    def __init__(self, root):
        self.root = root
        shutil.copytree(CHECKOUT / "scripts", root / "scripts")
        for name in ("requirements.txt", "requirements-dev.txt", "requirements-bench.txt"):
            (root / name).write_text("a==1\n")
        for name in ("python", "pip", "gridchallenge", "ruff", "mypy", "lint-imports", "pytest"):
            self.program(f".venv/bin/{name}", RECORD)
        self.program("scripts/lib/install-packages", RECORD)
        self.program("bin/apt-get", RECORD)
        self.program("bin/sudo", '#!/bin/sh\n[ "$1" != -n ] || shift\nexec "$@"\n')
        self.needs("sh:sh")

    def program(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)
        (self.root / path).chmod(0o755)

    def needs(self, packages):
        with (self.root / "scripts/lib/setup.sh").open("a") as setup:
            setup.write(f"DEMO_PACKAGES=({packages}); TEST_PACKAGES=({packages})\n")

    def run(self, script, *arguments, stdin=subprocess.DEVNULL, **variables):
        calls = self.root / "calls"
        calls.write_text("")
        environment = {"PATH": f"{self.root}/bin:/usr/bin:/bin", "CALLS": str(calls), **variables}
        command = [self.root / "scripts" / script, *arguments]
        result = subprocess.run(
            command, env=environment, stdin=stdin, capture_output=True, text=True, cwd="/"
        )
        self.calls = [line for line in calls.read_text().splitlines() if not line.startswith("python -c")]
        return result

    def test_runs(self):
        return {call for call in self.calls if "pytest" in call}


@pytest.fixture
def checkout(tmp_path):
    checkout = Checkout(tmp_path / "my checkout")
    checkout.run("test")
    return checkout


def test_with_all_in_place_the_demo_just_starts(checkout):
    result = checkout.run("demo", "--port", "9")
    assert (checkout.calls, result.stderr) == (["gridchallenge demo --port 9"], "")


def test_the_readme_s_scripts_start_the_demo_and_the_tests(checkout):
    for line, program in zip(
        manual.section("README.md", "Grid Challenge"), ("gridchallenge demo", "pytest"), strict=True
    ):
        assert checkout.run(*line.removeprefix("scripts/").split()).returncode == 0
        assert any(call.startswith(program) for call in checkout.calls)


def test_changed_requirements_are_installed_once(checkout):
    (checkout.root / "requirements.txt").write_text("a==2\n")
    checkout.run("demo")
    assert checkout.calls[0].endswith(f"-r {checkout.root}/requirements.txt")
    checkout.run("demo")
    assert checkout.calls == ["gridchallenge demo"]


def test_only_missing_packages_are_listed_and_installed(checkout):
    checkout.needs("sh:sh absent:no-such-command")
    assert "missing:\n    absent\n" in checkout.run("demo").stderr
    assert checkout.calls == ["install-packages absent", "gridchallenge demo"]


@pytest.mark.parametrize(
    ("typed", "installs"), [(b"\n", True), (b"Y\n", True), (b"n\n", False), (b"\4", False)]
)
def test_a_terminal_is_asked_first(checkout, typed, installs):
    checkout.needs("absent:no-such-command")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    result = checkout.run("demo", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "Install them?" in result.stderr
    assert checkout.calls == ["install-packages absent"] * installs + ["gridchallenge demo"]


def test_without_its_packages_the_demo_goes_on_and_the_tests_stop(checkout):
    checkout.needs("absent:no-such-command")
    assert checkout.run("demo", FAILING="install-packages").returncode == 0
    assert checkout.calls[-1] == "gridchallenge demo"
    assert checkout.run("test", FAILING="install-packages").returncode == 1
    assert checkout.calls == ["install-packages absent"]
    assert checkout.run("test", GRIDCHALLENGE_INSTALL="no").returncode == 0
    assert checkout.calls[0] == "ruff check"


def test_an_old_python_is_refused_before_anything_is_installed(checkout):
    checkout.needs("absent:no-such-command")
    shutil.rmtree(checkout.root / ".venv")
    result = checkout.run("demo", PYTHON="/bin/false")
    assert (result.returncode, checkout.calls) == (1, [])
    assert "not Python 3.11 or later" in result.stderr


def test_a_python_without_venv_gets_its_package(checkout):
    shutil.rmtree(checkout.root / ".venv")
    checkout.program(
        "bin/bare", f'#!/bin/sh\ncase $2 in *ensurepip*) exit 1; esac\nexec {sys.executable} "$@"\n'
    )
    result = checkout.run("demo", PYTHON="bare")
    assert checkout.calls == [f"install-packages python3.{sys.version_info.minor}-venv"]
    assert "can't make virtual environments" in result.stderr


@pytest.mark.parametrize("tool", ["ruff", "mypy", "lint-imports", "pytest"])
def test_a_failed_check_fails_the_run_and_the_rest_still_run(checkout, tool):
    result = checkout.run("test", "-k", "x", FAILING=tool)
    assert result.returncode == 1
    assert f"These checks failed:\n    {tool}" in result.stderr
    assert checkout.test_runs() == {"pytest -n 4 -k x", f"{ON_POSTGRESQL} -n 2 -m postgresql -k x"}


def test_a_failure_on_postgresql_fails_the_run_and_shows_its_output(checkout):
    checkout.program(".venv/bin/python", '#!/bin/sh\n[ "$1" != -m ] || { echo 1 failed; exit 1; }\n')
    result = checkout.run("test")
    assert (result.returncode, result.stdout.splitlines()[-1]) == (1, "1 failed")
    assert result.stderr == "These checks failed:\n    on_postgresql -n 2 -m postgresql\n"


def test_a_part_of_the_tests_can_be_chosen(checkout):
    checkout.run("test", "--on", "sqlite")
    assert checkout.test_runs() == {"pytest -n 4"}
    assert {"mypy ", "lint-imports ", "python scripts/requirements.py"} <= set(checkout.calls)
    checkout.run("test", "--on", "postgresql")
    assert checkout.test_runs() == {f"{ON_POSTGRESQL} -n 4"}
    assert {"mypy ", "lint-imports ", "python scripts/requirements.py"} <= set(checkout.calls)
    checkout.run("test", "--full")
    assert checkout.test_runs() == {"pytest -n 4", f"{ON_POSTGRESQL} -n 4"}
    checkout.run("test", "--quick")
    assert checkout.calls == ["ruff check", "ruff format --check", "pytest -n 2 -m not slow"]
    assert "sqlite or postgresql" in checkout.run("test", "--on", "oracle").stderr


def test_benchmarks_are_run_by_name(checkout):
    for name in ("timing", "provisioning"):
        checkout.program(f"tests/benchmarks/{name}.py", 'if __name__ == "__main__": pass')
    assert "Benchmarks: provisioning timing" in checkout.run("bench", "nonsense").stderr
    checkout.run("bench", "timing", "--rounds", "3")
    assert checkout.calls == ["python -m tests.benchmarks.timing --rounds 3"]
    checkout.run("bench", "provisioning")
    assert checkout.calls[0].endswith("requirements-bench.txt")


def test_the_demo_asks_for_cmake_and_mpi_only_when_a_problem_needs_them(checkout):
    checkout.program("bin/dpkg-query", "#!/bin/sh\n")
    assert checkout.run("demo", "--problems", "matmul").stderr == ""
    with (checkout.root / "scripts/lib/setup.sh").open("a") as setup:
        setup.write('has() { [[ $1 != cmake ]] && command -v "$1" >/dev/null; }\n')
    said = checkout.run("demo", "--problems", "matmul,particles", GRIDCHALLENGE_INSTALL="no").stderr
    assert "missing:\n    cmake libmpich-dev mpich\n" in said
    assert checkout.calls == ["gridchallenge demo --problems matmul,particles"]


def test_only_the_campus_demo_asks_for_accounting_and_it_brings_its_own_mpi(checkout):
    checkout.program("bin/dpkg-query", "#!/bin/sh\n")
    with (checkout.root / "scripts/lib/setup.sh").open("a") as setup:
        setup.write("has() { [[ $1 != slurmdbd ]] && [[ $1 != cmake ]]; }\n")
    assert checkout.run("demo").stderr == ""
    checkout.run("demo", "--campus", "--problems", "hailstones")
    assert checkout.calls == [
        "install-packages slurmdbd",
        "gridchallenge demo --campus --problems hailstones",
    ]
    checkout.run("demo", "--problems", "particles", "--campus")
    assert checkout.calls[0] == "install-packages slurmdbd cmake"
