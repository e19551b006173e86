"""What an MPI needs of its node, beyond what any program gets."""

from __future__ import annotations

import os
import resource
from pathlib import Path
from typing import TypedDict

ROOT = Path("/")
# InfiniBand, RoCE and EFA; Omni-Path and True Scale; Slingshot. Each is a way to other nodes.
DEVICES = ("dev/infiniband", "dev/hfi1*", "dev/ipath*", "dev/cxi[0-9]*")
SETTINGS = ("etc/openmpi*", "etc/pmix*", "etc/prte*", "etc/ucx")
FABRIC_SETTINGS = ("etc/libibverbs.d", "etc/rdma", "etc/dat.conf", "etc/libnl*", "etc/libfabric.conf")
USUAL_FILES, FILES_PER_PEER = 1024, 8  # A launcher keeps pipes and sockets for each of its ranks.
# A launcher's processes and threads on a node, and the threads that MPI starts in each rank.
LAUNCHER_TASKS, THREADS_PER_RANK = 8, 3
# A site may insist on its fabric, which a run without the network doesn't have.
SHARED_MEMORY_ONLY = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",  # Open MPI 5 takes this for its `sm`.
    "OMPI_MCA_osc": "^ucx",
    "I_MPI_FABRICS": "shm",
}
WITH_TCP = {"OMPI_MCA_btl": "self,vader,tcp", "I_MPI_FABRICS": "shm:ofi", "FI_PROVIDER": "tcp"}
IF_SET_WITHOUT_NETWORK = {"UCX_TLS": "self,sm", "UCX_NET_DEVICES": "all", "FI_PROVIDER": "tcp"}


class Access(TypedDict, total=False):
    """Arguments of `Executor.run`."""

    paths: list[str]
    devices: list[str]
    open_files: int


def access(peers: int, *, network: bool) -> Access:
    """For a part of an MPI run that deals with `peers` processes. The fabric counts as the network."""
    if not peers:
        return {}
    devices = _existing(DEVICES) if network else []
    if devices:  # A fabric pins its buffers. Schedulers often pass on the login node's low soft limit.
        most = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (most, most))
    return {
        "paths": _existing((*SETTINGS, *FABRIC_SETTINGS) if network else SETTINGS),
        "devices": devices,
        "open_files": USUAL_FILES + FILES_PER_PEER * peers,
    }


def own_tasks(ranks: int) -> int:
    """What is added to a run's limit of processes and threads, on a node with so many ranks."""
    return LAUNCHER_TASKS + THREADS_PER_RANK * ranks


def variables(*, network: bool, is_oversubscribed: bool, has_tcp: bool = False) -> dict[str, str]:
    found = {
        "UCX_LOG_FILE": "stderr",  # Its warnings would go into the answer.
        "PMIX_MCA_gds": "hash",  # The other stores make large files, which would count as scratch space.
        "PMIX_MCA_psec": "native",  # The sandbox has no munge.
    }
    if is_oversubscribed:
        found["OMPI_MCA_mpi_yield_when_idle"] = "1"
    if not network:
        found |= SHARED_MEMORY_ONLY
        found |= {name: value for name, value in IF_SET_WITHOUT_NETWORK.items() if name in os.environ}
        if has_tcp:
            found |= WITH_TCP | ({"UCX_TLS": "self,sm,tcp"} if "UCX_TLS" in found else {})
    return found


def _existing(patterns: tuple[str, ...]) -> list[str]:
    return sorted(str(path) for pattern in patterns for path in ROOT.glob(pattern))
