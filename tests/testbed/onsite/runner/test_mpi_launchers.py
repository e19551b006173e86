"""Choosing a launcher, and what each does when it fails. Scripts stand in for other sites' commands."""

import os
import stat

import pytest

from testbed.onsite.runner import probe
from testbed.onsite.runner.building.builder import Program
from testbed.onsite.runner.distributed import fabric, launchers
from testbed.onsite.runner.distributed.launcher import Launcher
from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.job import MB, Limits, Shape
from testbed.onsite.runner.sandbox import seccomp, toolchain
from testbed.onsite.runner.sandbox.executor import Executor

# The first lines of each one's `mpiexec --version`.
MPICH = "HYDRA build details:\n    Version:                                 4.0.2"
INTEL = "Intel(R) MPI Library for Linux* OS, Version 2021.18.1 Build 20260626 (id: b44796a)"
OPEN_MPI_4, OPEN_MPI_5 = "mpiexec (OpenRTE) 4.1.4", "mpiexec (Open MPI) 5.0.11"
LIMITS = Limits(120, 2048 * MB, MB, 16 * MB, 300)


@pytest.fixture
def install(tmp_path, monkeypatch, system_toolchain):
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.defpath}")
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)

    def install(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(stat.S_IRWXU)
        if name == "srun":
            monkeypatch.setenv("SLURM_JOB_ID", "7")

    return install


@pytest.fixture
def executor(tmp_path, install):
    (tmp_path / "work").mkdir()
    return Executor(tmp_path / "work", sandbox=True, extra_paths=[str(tmp_path / "bin")], private=[])


def shell(executor, script):
    return Program(executor.empty_folder(), ["/bin/sh", "-c", script])


@pytest.mark.parametrize(
    ("said", "kind", "alone", "under_slurm"),
    [
        (MPICH, "Hydra", "hydra", ["hydra", "srun-pmix"]),
        (INTEL, "IntelHydra", "hydra", ["hydra", "srun-pmix"]),
        (OPEN_MPI_4, "OpenMpi", "openmpi", ["srun-pmix", "openmpi"]),
        (OPEN_MPI_5, "OpenMpi", "openmpi", ["srun-pmix", "openmpi"]),
    ],
)
def test_an_mpi_is_known_by_its_mpiexec(install, monkeypatch, said, kind, alone, under_slurm):
    install("mpiexec", f"echo '{said}'")
    assert (type(launchers.mpiexec_for("")).__name__, launchers.recognise()) == (kind, alone)
    install("srun", "echo pmix_v4 >&2")
    monkeypatch.setattr(seccomp, "can_supervise", lambda: True)
    assert launchers.candidates() == under_slurm
    monkeypatch.setattr(seccomp, "can_supervise", lambda: False)
    assert launchers.candidates() == [alone]


@pytest.mark.parametrize(
    ("said", "setting", "message"),
    [
        ("PALS 1.2", "", "--version says: PALS 1.2"),
        (OPEN_MPI_4, "hydra", "launcher is hydra, but .* is openmpi's"),
    ],
)
def test_an_mpiexec_that_does_not_suit_is_named(install, said, setting, message):
    install("mpiexec", f"echo '{said}'")
    with pytest.raises(SiteFault, match=message):
        launchers.mpiexec_for(setting)


def test_a_site_with_no_mpi_is_told_to_load_one(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert launchers.recognise() == ""
    with pytest.raises(SiteFault, match="Load an MPI's module"):
        launchers.mpiexec_for("")


def test_an_entry_cannot_add_to_the_daemons_commands(install):
    install("mpiexec", f"echo '{OPEN_MPI_4}'")
    line = b"GRIDCHALLENGE_LAUNCH gridchallenge-node-%d %s\n"
    report = line % (1, b"orted 2") + line % (0, b"orted 1")
    mpiexec = launchers.mpiexec_for("")
    assert mpiexec.daemons(report[:-1], 2) is None
    commands, end = mpiexec.daemons(report + line % (0, b"the entry's"), 2)
    assert ([command[-1] for command in commands], end) == (["orted 1", "orted 2"], len(report))


def test_mpis_variables_are_passed_on_but_not_the_way_to_the_scheduler(monkeypatch):
    passed = (
        "OMPI_MCA_pml",
        "OPAL_PREFIX",
        "PRTE_MCA_x",
        "PMIX_MCA_psec",
        "I_MPI_ROOT",
        "UCX_TLS",
        "FI_PROVIDER",
    )
    withheld = ("PMIX_SERVER_URI4", "PMIX_NAMESPACE", "PMI_FD", "SLURM_JOB_ID")
    for name in (*passed, *withheld):
        monkeypatch.setenv(name, "1")
    assert {*passed, *withheld} & set(toolchain.environment()) == set(passed)


def test_a_run_without_the_network_is_not_held_to_the_sites_fabric(monkeypatch):
    monkeypatch.setenv("UCX_NET_DEVICES", "mlx5_0:1")
    assert fabric.variables(network=False, is_oversubscribed=False)["UCX_NET_DEVICES"] == "all"
    assert not {"UCX_NET_DEVICES", "OMPI_MCA_pml"} & set(
        fabric.variables(network=True, is_oversubscribed=False)
    )


@pytest.mark.slow
def test_256_ranks_start_on_a_node(executor):
    outcome = Launcher(executor, Shape("mpi", 256)).run(shell(executor, "echo $GRIDCHALLENGE_RANK"), LIMITS)
    assert sorted(map(int, outcome.output.split())) == list(range(256)), outcome


@pytest.mark.slow
def test_a_launcher_that_breaks_during_a_job_is_not_the_entrys_crash(executor, install, tmp_path):
    broken = tmp_path / "bin" / "broken"
    install("mpiexec", f'[ ! -e {broken} ] || {{ echo no licence >&2; exit 3; }}\nexec /usr/bin/mpiexec "$@"')
    launcher = probe.with_mpi_checked(Launcher(executor, Shape("mpi", 1)))
    assert launcher.run(shell(executor, "exit 3"), LIMITS).status == 3
    broken.touch()
    with pytest.raises(SiteFault, match="no licence"):
        launcher.run(shell(executor, "true"), LIMITS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("srun", "message"),
    [
        ("echo Invalid MPI type >&2; exit 1", "started no ranks. Invalid MPI type"),
        ("echo '0: READY=1'", "gave its tasks no PMIx server"),
        (
            "printf '0: %s\\n' PMIX_RANK=0 'PMIX_SERVER_URI4=a;tcp4://127.0.0.1:1' READY=1\n"
            "echo CANCELLED >&2",
            "ended during a run. CANCELLED",
        ),
    ],
)
def test_a_failure_of_srun_is_the_sites(executor, install, srun, message):
    install("srun", srun)
    shape = Shape("mpi", network=True)
    launcher = Launcher(executor, shape, mpi_launcher="srun-pmix", as_if_several_nodes=True)
    with pytest.raises(SiteFault, match=message):
        launcher.run(shell(executor, "exit 1"), LIMITS)


@pytest.mark.slow
def test_what_a_kernel_cannot_guard_is_refused_with_the_way_out(executor, install, monkeypatch):
    install("srun", "exit 1")
    monkeypatch.setattr(seccomp, "can_supervise", lambda: False)
    launcher = Launcher(
        executor, Shape("mpi", network=True), mpi_launcher="srun-pmix", as_if_several_nodes=True
    )
    with pytest.raises(SiteFault, match="Choose the MPI's own launcher"):
        launcher.run(shell(executor, "true"), LIMITS)
    executor.isolation.has_loopback = False
    with pytest.raises(SiteFault, match=r"shape\.network = true"):
        Launcher(executor, Shape("mpi")).run(shell(executor, "true"), LIMITS)
