import shutil
import subprocess
import sys

import pytest

from tests.support.paths import CHECKOUT


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "scripts").mkdir()
    shutil.copy(CHECKOUT / "scripts/requirements.py", tmp_path / "scripts")
    for path in (CHECKOUT / "pyproject.toml", *CHECKOUT.glob("requirements*.txt")):
        shutil.copy(path, tmp_path)
    return tmp_path


def check(folder, *arguments):
    command = [sys.executable, folder / "scripts/requirements.py", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("file", "old", "new", "fault"),
    [
        ("pyproject.toml", '"tzdata",', '"tzdata", "Novelty",', "requirements.txt lacks Novelty"),
        ("pyproject.toml", '"tzdata",', '"tzdata<1",', "requirements.txt needs tzdata<1, but"),
        ("requirements.txt", "\ndjango==", "\n--index-url=x\ndjango==", "no address or option"),
        ("requirements.txt", "\ndjango==", "\ndjango>=", "only name==version"),
        ("requirements.txt", "\nsqlparse==", "\nsqlparse==0.0.", "requirements.txt needs sqlparse>="),
        ("requirements.txt", "\ndjango==", "\nleftover==1\ndjango==", "pins leftover, which nothing needs"),
        ("requirements.txt", "\nasync-timeout==", "\nother==", "lacks async-timeout"),  # Before 3.11.3.
        ("requirements-dev.txt", "\nruff==", "\ndjango==1\nruff==", "pins django again"),
    ],
)
def test_drift_is_named(copy, file, old, new, fault):
    (copy / file).write_text((copy / file).read_text().replace(old, new))
    result = check(copy)
    assert result.returncode == 1
    assert fault in result.stdout


def test_writing_repairs_a_file(copy):
    (copy / "requirements.txt").write_text("leftover==1\n")
    assert check(copy, "--write").returncode == 0
    assert "leftover" not in (copy / "requirements.txt").read_text()
