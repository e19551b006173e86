"""A compiler from real Environment Modules, under Debian's login profile, which resets PATH."""

import os

import pytest

from testbed.formats import session_commands
from testbed.health import inspection, inventory, software
from testbed.lab import SiteSpec
from testbed.lab.detection import CONDOR_TREE_VARIABLE
from tests.support.sites import rig

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("worker", "organiser")]
NAMES = ["fork", "slurm", "sge", *(["condor"] if os.environ.get(CONDOR_TREE_VARIABLE) else [])]
PREFIX, PREAMBLE = "/work/apps/gcc-99", "module use /work/apps/modules\nmodule load gcc"
COMPILER = b'#!/bin/sh\n[ "$1" = --version ] && exec echo "gcc (Module) 99.1.0"\nexec /usr/bin/gcc "$@"\n'


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    specs = [SiteSpec(name, scheduler=name) for name in NAMES]
    with rig.running_lab(tmp_path_factory.mktemp("modules"), *specs) as lab:
        for name in NAMES:
            lab.put(name, "/etc/profile.d/modules.sh", b". /usr/share/modules/init/bash\n", 0o644)
            lab.put(name, f"{PREFIX}/bin/gcc", COMPILER, 0o755)
            lab.put(
                name, "/work/apps/modules/gcc", f"#%Module\nprepend-path PATH {PREFIX}/bin\n".encode(), 0o644
            )
        yield lab


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(inspection, "CHECK_SECONDS", 200)
    monkeypatch.setattr(inspection, "COMMAND_SECONDS", 150)
    monkeypatch.setattr(software, "KNOWN", {name: software.KNOWN[name] for name in ("ssh", "gcc")})


def probe(lab, name, **fields):
    site = rig.assume_healthy(rig.enrol(lab, name, preamble=PREAMBLE, **fields))
    return rig.finished(rig.probe_job(site)).result


@pytest.mark.parametrize("name", NAMES)
def test_a_job_builds_with_the_modules_compiler(lab, name):
    assert probe(lab, name, extra_paths=PREFIX)["probe"]["compiler"] == "gcc (Module) 99.1.0"


def test_a_job_never_builds_with_the_systems_compiler_instead(lab):
    fault = probe(lab, "slurm")["fault"]
    assert fault["kind"] == "site"
    assert f"Add {PREFIX} to the site's extra paths" in fault["message"]


def test_the_first_check_names_the_folder(lab):
    health = rig.check(rig.enrol(lab, "fork", preamble=PREAMBLE))
    assert health.state == "down"
    assert f"Add {PREFIX} to the site's extra paths" in health.detail
    assert "bubblewrap" not in health.problems[0]["advice"]


def test_the_page_shows_the_compiler_that_a_job_finds(lab, monkeypatch):
    monkeypatch.setattr("testbed.health.job_types.to_try", lambda site: [])
    on_nodes = f'if [ -n "$SLURM_JOB_ID" ]; then\n{PREAMBLE}\nfi'
    site = rig.enrol(lab, "slurm", preamble=on_nodes, extra_paths=PREFIX)

    def shown():
        return next(item["version"] for item in rig.check(site).software if item["name"] == "gcc")

    assert shown() != "99.1.0"
    rig.finished(site.jobs.get(is_test=True))
    assert shown() == "99.1.0"


def test_a_problems_page_lists_only_what_the_sandbox_shows(lab, monkeypatch):
    monkeypatch.setattr("testbed.health.job_types.to_try", lambda site: ["single"])
    lab.put("slurm", f"{PREFIX}/include/mkl.h", b"", 0o644)  # A header without its library doesn't count.
    lab.put("slurm", f"{PREFIX}/include/eigen3/Eigen/Core", b"", 0o644)
    lab.put("slurm", "/work/apps/hidden/nvcc", b"#!/bin/sh\necho 'release 9.1, V9.1.0'\n", 0o755)
    preamble = f"{PREAMBLE}\nexport CPATH={PREFIX}/include PATH=/work/apps/hidden:$PATH"
    site = rig.enrol(lab, "slurm", preamble=preamble, extra_paths=PREFIX)
    rig.check(site)
    rig.finished(site.jobs.get(is_test=True))
    found = inventory.of(site)
    assert (found.tools["C"], found.tools["MPI"].split()[0]) == ("gcc 99.1.0", "MPICH")
    assert {"C++", "Fortran", "Rust", "Java", "Python", "Make", "CMake", "Cargo"} <= found.tools.keys()
    assert "9.1.0" not in found.tools.get("CUDA", "")
    assert found.libraries.keys() & {"OpenMP", "Eigen", "MKL"} == {"OpenMP", "Eigen"}


def test_an_interactive_job_that_inherits_the_module_has_its_compiler(lab):
    def preparing(command):
        return session_commands.script({}, "python3", PREAMBLE).rpartition("\nexec ")[0] + f"\n{command}"

    on_front_end = preparing('srun bash -c "$0"')
    done = lab.run(
        "slurm", ["bash", "-c", on_front_end, preparing("gcc --version")], user="judge", timeout=200
    )
    assert done.stdout == b"gcc (Module) 99.1.0\n", done.stderr
