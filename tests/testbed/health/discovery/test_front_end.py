"""Modules, Pythons and work folders, found by a real login shell with real Environment Modules."""

import sys

import pytest

from testbed.connection import client, site_ssh
from testbed.formats.findings import Choice, Findings
from testbed.health.discovery import front_end, looking, modules, shell
from testbed.models import Site
from tests.support.sites import rig

PROFILE = """echo Welcome; . /usr/share/modules/init/bash; module purge
export MODULEPATH=~/core PATH=~/system:/usr/bin:/bin
"""
FAILS = "exit 1"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Its system has an old compiler, no MPI and an old Python. No stand-in builds anything."""
    monkeypatch.setattr(site_ssh, "run", rig.running_here(tmp_path))
    monkeypatch.setattr(front_end, "PYTHONS", ("python3",))
    (tmp_path / ".bash_profile").write_text(PROFILE)
    programs(tmp_path / "system", gcc="echo gcc 8.5.0", mpicc=FAILS, nvcc=FAILS, python3="echo False")
    return tmp_path


def programs(folder, **scripts):
    folder.mkdir(parents=True, exist_ok=True)
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)


def module(home, name, *lines, **scripts):
    programs(prefix := home / "apps" / name, **scripts)
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_text("\n".join(["#%Module", *lines, f"prepend-path PATH {prefix}", ""]))


def toolchains():
    (listed,) = shell.run_each(Site(), [modules.LIST])
    return modules.toolchains(Site(), modules.Listing.read(listed))


def test_a_hierarchy_gives_the_compiler_that_has_an_mpi(home):
    module(home, "core/gcc/14.1", gcc="echo 'gcc (GCC) 14.1.0'")
    module(home, "core/gcc/9.4", f"module use {home}/under", gcc="echo gcc 9.4.0")
    module(home, "under/openmpi/5.0", mpicc="true")
    module(home, "under/mpich/4.0", mpicc=FAILS)
    module(home, "under/cuda/12.4", nvcc="true")
    assert [one.label for one in toolchains()] == [
        "gcc/9.4, openmpi/5.0, cuda/12.4: gcc 9.4.0, with MPI",
        "gcc/14.1: gcc 14.1.0, no MPI",
        "gcc/9.4, cuda/12.4: gcc 9.4.0, no MPI",
        "No further module: gcc 8.5.0, no MPI",
    ]


def test_a_flat_tree_pairs_an_mpi_with_the_compiler_that_it_names(home):
    module(home, "core/GCC/12.3.0", gcc="echo gcc 12.3.0")
    module(home, "core/OpenMPI/4.1.5-GCC-12.3.0", mpicc="true")
    module(home, "core/OpenMPI/5.0.3-GCC-13.3.0", "conflict GCC", mpicc="true")
    assert toolchains()[0].modules == ["GCC/12.3.0", "OpenMPI/4.1.5-GCC-12.3.0"]


def test_crays_wrappers_are_named(home):
    module(home, "core/PrgEnv-gnu/8.5.0", cc="echo gcc 13.2.1")
    best = toolchains()[0]
    assert best.has_mpi
    assert best.lines[0] == "module load PrgEnv-gnu/8.5.0"
    assert {"CC=cc", "MPICC=cc"} <= set(best.lines[1].split())


def test_listings_of_both_systems_are_read_and_odd_names_are_not():
    printed = "loaded:a/1:b;c:d <e;f>\n/opt/mf:\ngcc/\ngcc/9.1\ngcc/12.2(default) <L>\n"
    printed += "gcc/13;echo\n-v\nmpi/openmpi-x86_64"
    listing = modules.Listing.read(printed)
    assert listing.loaded == ["a/1"]
    assert listing.named("gcc", newest=5) == ["gcc", "gcc/12.2", "gcc/9.1"]
    assert listing.named(modules.MPIS[0]) == ["mpi/openmpi-x86_64"]


def test_python_comes_from_a_module_and_a_persons_lines_stay(home):
    site, found = Site(name="north", host="north.invalid", preamble="umask 077"), Findings()
    with pytest.raises(looking.Blocked) as blocked:
        looking.take(site, found, Choice(python="python3"))
    assert "Please install Python 3.9 or later on north.invalid" in blocked.value.obstacle.request

    module(home, "core/python/3.11", python3=f'exec {sys.executable} "$@"')
    module(home, "core/python/3.6", python3="echo False")
    for _ in range(2):
        looking.take(site, found, Choice(python=site.python))
        assert site.python == f"{home}/apps/core/python/3.11/python3"
        assert site.preamble == "umask 077\nmodule load python/3.11"


def test_a_preamble_that_ends_the_shell_is_named(home):
    with pytest.raises(client.FrontEndError, match=r"a login shell ended early: .*no licence"):
        shell.run_each(Site(preamble="echo no licence; exit 3"), ["true"])


def test_shared_folders_come_before_local_ones(home):
    assert front_end.work_dirs(shell.run_each(Site(), [front_end.FOLDERS])[0])[0] == "gridchallenge-work"
    printed = "folder:xfs /home/j\nfolder:UNKNOWN (0x1) /scratch/j\nfolder:nfs /a;b\nhome:/home/j"
    assert front_end.work_dirs(printed) == ["/scratch/j/gridchallenge-work", "gridchallenge-work"]
