"""The paths and variables that are offered for a toolchain, and those that never are."""

import json
import os
import subprocess

import pytest

from testbed.onsite.runner.sandbox import needs, toolchain

pytestmark = pytest.mark.usefixtures("system_toolchain")


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Report on an environment with these further variables, with paths relative to `tmp_path`."""
    monkeypatch.setenv("HOME", str(made(tmp_path / "users/judge/.ssh/id").parents[1]))

    def report(**variables):
        monkeypatch.setenv(needs.BEFORE, " ".join(os.environ))
        for name, value in variables.items():
            monkeypatch.setenv(name, value.replace("~", str(tmp_path)))
        found = needs.report(tmp_path / "work")
        return json.loads(json.dumps(found).replace(f"{tmp_path}/", ""))

    return report


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\n")
    path.chmod(0o755)
    return path


def test_a_modules_variables_are_offered_but_no_secret_or_scheduler(report, tmp_path, monkeypatch):
    made(tmp_path / "mkl/lib/libmkl.a")
    made(tmp_path / "licences/intel.lic").chmod(0o644)
    made(tmp_path / "project/answers.txt")
    monkeypatch.setenv("PE_ENV", "GNU")  # As a login's default modules do.
    found = report(
        MKLROOT="~/mkl",
        INTEL_LICENSE_FILE="~/licences/intel.lic:28518@server",
        PROJECT_DIR="~/project",
        **dict.fromkeys(["GITHUB_TOKEN", "MY_API_KEY", "SLURM_CONF", "PBS_SERVER", "LOADEDMODULES"], "x"),
        INDEX="https://me:secret@example.invalid/",
    )
    assert found["variables"] == ["INTEL_LICENSE_FILE", "MKLROOT", "PE_ENV", "PROJECT_DIR"]
    assert found["paths"] == ["licences/intel.lic", "mkl"]


def test_a_pattern_passes_no_secret(monkeypatch):
    for name in ("CRAY_CPU_TARGET", "CRAY_AUTH_TOKEN", "SLURM_JOB_ID"):
        monkeypatch.setenv(name, "x")
    assert toolchain.environment(["CRAY_*", "SL*"]).keys() - toolchain.environment() == {"CRAY_CPU_TARGET"}


def test_links_and_libraries_that_no_variable_names_are_followed(report, tmp_path):
    library, compiler = made(tmp_path / "spack/gmp/lib/libdep.so"), made(tmp_path / "spack/gcc/bin/gcc")
    subprocess.run(["gcc", "-shared", "-xc", "/dev/null", "-o", library], check=True)
    linking = [f"-L{library.parent}", f"-Wl,--no-as-needed,-rpath,{library.parent}", "-ldep"]
    subprocess.run(["gcc", "-xc", "-", "-o", compiler, *linking], input=b"int main(){}", check=True)
    (view := tmp_path / "view/bin").mkdir(parents=True)
    (view / "gcc").symlink_to(compiler)
    assert report(PATH=f"~/view/bin:{os.defpath}")["paths"] == ["spack/gcc", "spack/gmp", "view"]


def test_no_home_work_folder_or_hidden_data_is_offered(report, tmp_path):
    tools = [
        "users/judge/.cargo/bin/make",
        "users/ada/bin/cmake",
        "users/judge/ld",
        "work/bin/ar",
        "set/bin/as",
    ]
    path = ":".join(str(made(tmp_path / tool).parent) for tool in tools)
    made(tmp_path / "users/ada/.bashrc")
    record = {"name": "large", "path": str(made(tmp_path / "set/share/large.bin"))}
    made(tmp_path / "work/cache/data/0/hidden.json").write_text(json.dumps(record))
    found = report(PATH=f"{path}:{os.defpath}")
    assert found["paths"] == ["set/bin", "users/ada/bin", "users/judge/.cargo/bin"]
    assert found["withheld"] == ["users/judge", "work/bin"]
