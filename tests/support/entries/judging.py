"""Judges uploads with the runner on this machine."""

import json
import re
import subprocess
import tarfile

from testbed.connection import zipapps
from tests.support import manual
from tests.support.entries.packing import entry_of
from tests.support.sites.runner import SYSTEM


def judge(package, uploads, tmp_path):
    run, harness = tmp_path / "runs/1", package.manifest.harness
    for path, content in package.files.items():
        (run / "problem" / path).parent.mkdir(parents=True, exist_ok=True)
        (run / "problem" / path).write_bytes(content)
    with tarfile.open(tmp_path / "entries.tar", "w") as tar:
        for name, content in uploads.items():
            entry_of(content, name, hand_in=harness.hand_in if harness else ()).write_tar(
                tar, f"entries/{name}"
            )
    subprocess.run(["tar", "-xf", tmp_path / "entries.tar", "-C", run], check=True)
    limits = package.manifest.limits.model_dump() | {"seconds": 120}
    # This machine is the only node.
    shape = package.manifest.shape.model_dump() | {"nodes": 1, "network": False}
    job = {
        "version": 1,
        "kind": "judge",
        # The tests may share the machine with anything.
        "problem": package.manifest.model_dump() | {"limits": limits, "shape": shape},
        "problem_hash": package.digest,
        "entries": [{"label": name} for name in uploads],
        "seeds": ["first round"] if uploads else ["one", "two", "three"],
        "tolerates_load": True,
        "is_trial": True,
        "gate_seed": "gates",
    }
    (run / "job.json").write_text(json.dumps(job))
    (tmp_path / "runner.pyz").write_bytes(zipapps.build("runner"))
    manual.command("runner.md", "runner.pyz run").given({"RUN": "runs/1"}).run(tmp_path, SYSTEM)
    result = json.loads((run / "result.json").read_text())
    assert result["fault"] is None
    versions = {"reference", "c", *(["mpi"] if shape["type"] == "mpi" else [])}
    assert all(re.search(r"\d+\.\d+", result["toolchain"][name]) for name in versions), result["toolchain"]
    return {name: entry["verdict"] for name, entry in result["entries"].items()}
