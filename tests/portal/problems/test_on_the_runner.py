"""The bundled problems and the skeleton, from upload to verdict, in the real sandbox."""

import io
import json
import subprocess
import tarfile

import pytest

from portal.contest.packages import bundled, read_package, skeleton, zip_files
from testbed import zipapps
from tests.packing import entry_of, zip_of
from tests.support import manual

pytestmark = pytest.mark.slow
PACKAGES = bundled() | {"skeleton": read_package(io.BytesIO(zip_files(skeleton("skeleton"))))}


def judge(package, uploads, tmp_path):
    run = tmp_path / "runs/1"
    for path, content in package.files.items():
        (run / "problem" / path).parent.mkdir(parents=True, exist_ok=True)
        (run / "problem" / path).write_bytes(content)
    with tarfile.open(tmp_path / "entries.tar", "w") as tar:
        for name, content in uploads.items():
            entry_of(content, name).write_tar(tar, f"entries/{name}")
    subprocess.run(["tar", "-xf", tmp_path / "entries.tar", "-C", run], check=True)
    limits = package.manifest["limits"] | {"seconds": 120}
    shape = package.manifest["shape"] | {"nodes": 1, "network": False}  # This machine is the only node.
    job = {
        "version": 1,
        "kind": "judge",
        # The tests may share the machine with anything.
        "problem": package.manifest | {"limits": limits, "shape": shape},
        "problem_hash": package.digest,
        "entries": [{"label": name} for name in uploads],
        "seeds": ["first round"],
        "gate_seed": "gates",
    }
    (run / "job.json").write_text(json.dumps(job))
    (tmp_path / "runner.pyz").write_bytes(zipapps.build("runner"))
    manual.command("measurement.md", "runner.pyz run").given({"RUN": "runs/1"}).run(tmp_path, None)
    result = json.loads((run / "result.json").read_text())
    assert result["fault"] is None
    return {name: entry["verdict"] for name, entry in result["entries"].items()}


@pytest.mark.parametrize("package", PACKAGES.values(), ids=PACKAGES)
def test_the_problem_validates(package, tmp_path):
    assert judge(package, {}, tmp_path) == {}


@pytest.mark.parametrize("package", PACKAGES.values(), ids=PACKAGES)
def test_right_entries_are_accepted_and_a_wrong_one_is_not(package, tmp_path):
    slow = package.files.get("kit/start.c", package.files[package.manifest["kit"]["answers_from"]]).decode()
    from_windows = {
        "Meine Lösung\\Makefile.txt".encode("cp850"): "solve:\r\n\t$(CC) -O2 -o solve lösung.c -lm\r\n",
        "Meine Lösung\\lösung.c".encode("cp850"): slow.replace("\n", "\r\n").encode("utf-16"),
    }
    right = package.samples() | {"slow.zip": zip_of(from_windows)}
    verdicts = judge(package, right | {"zero.py": b"print(0)"}, tmp_path)
    assert verdicts == dict.fromkeys(right, "accepted") | {"zero.py": "wrong_answer"}
