"""Entries as students pack them get the same verdict from the judge and from a kit's try.py."""

import io
import json
import subprocess
import sys

import pytest

from portal.contest.formats.kits import starter_kit
from portal.contest.formats.problems.packages import bundled, read_package
from tests.support.entries import projects
from tests.support.entries.judging import judge
from tests.support.entries.packing import zip_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def uploads(tmp_path_factory):
    return projects.uploads(tmp_path_factory.mktemp("compiled"))


@pytest.fixture(scope="module")
def package():
    """With small inputs only, as it is the builds that are tried."""
    files = bundled()["objects"].files
    manifest = files["problem.toml"].decode().replace('ranked = "ranked"', 'ranked = "sample"')
    manifest = manifest.replace(manifest[manifest.index("gate = ") :].partition("\n")[0], "gate = []")
    return read_package(io.BytesIO(zip_of(files | {"problem.toml": manifest})))


def test_the_judge_accepts_them(uploads, package, tmp_path):
    assert judge(package, uploads, tmp_path) == dict.fromkeys(uploads, "accepted")


def test_the_kit_accepts_them(uploads, package, tmp_path):
    kit = projects.unzipped(starter_kit(package), tmp_path) / package.name
    settings = json.loads((kit / "try.json").read_text())
    (kit / "try.json").write_text(json.dumps(settings | {"kinds": []}))  # The sample alone.
    for name, content in uploads.items():
        (kit / name).write_bytes(content)
    folders = [
        projects.unzipped(uploads[f"{name}.zip"], kit / name) for name in ("mkdir-rule", "empty-obj-folder")
    ]
    for name in [*uploads, *folders]:
        done = subprocess.run(
            [sys.executable, "-IS", "try.py", name], cwd=kit, capture_output=True, text=True
        )
        assert done.stdout.endswith("All right.\n"), (name, done.stdout, done.stderr)
