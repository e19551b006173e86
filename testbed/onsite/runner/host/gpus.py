"""The NVIDIA GPUs that the scheduler gave the job, what CUDA needs to use them, and who else is on them.

A GPU has three names. Schedulers give its index among those that the job can open, or its UUID. Its device
has its minor number, which needn't equal the index. Only the UUID means the same in every sandbox.
"""

from __future__ import annotations

import os
import platform
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..faults import SiteFault

VISIBLE = "CUDA_VISIBLE_DEVICES"
# The first of these that is set lists the job's GPUs. The others are HTCondor's and Grid Engine's own.
ASSIGNMENTS = (VISIBLE, "_CONDOR_AssignedGPUs", "SGE_HGR_gpu", "SGE_HGR_GPU")
TORQUE_FILE = "PBS_GPUFILE"  # It has a line HOST-gpuINDEX for each.
NO_GPU = ("NoDevFiles", "-1", "10000")  # What Slurm, people and HTCondor write for none.
CONTROL_DEVICES = ("/dev/nvidiactl", "/dev/nvidia-uvm")
OPTIONAL_DEVICES = ("/dev/nvidia-uvm-tools",)
# CUDA reads these as it starts, and /proc/driver/nvidia, which every /proc has.
SYSTEM_PATHS = ("/sys/module/nvidia", "/sys/module/nvidia_uvm", "/sys/devices/system/memory/block_size_bytes")
LINKER_CACHE = Path("/etc/ld.so.cache")
DRIVER_LIBRARY = re.compile(rb"\0(/[ -~]*/lib(?:cuda|cudadebugger|nvidia-[\w-]+)\.so[.0-9]*)(?=\0)")
THREADS_PER_GPU = 8  # Room for the driver's own threads.
COMMAND_SECONDS = 60
SPLIT = "The job's GPU is split into MIG instances. A timed run needs a whole GPU."


@dataclass(frozen=True)
class Gpu:
    uuid: str
    model: str
    minor: int
    bus: str  # Its PCI address, as /sys writes it.
    is_split: bool = False  # Into MIG instances.

    @property
    def device(self) -> str:
        return f"/dev/nvidia{self.minor}"


def choose_gpus(count: int) -> list[Gpu]:
    """The first `count` of the job's GPUs. Where no scheduler names any, the job has all that it can open."""
    if not count:
        return []
    given = _given(_present())
    if len(given) < count:
        needed = f"{count} GPU{'' if count == 1 else 's'}"
        raise SiteFault(f"The problem needs {needed}, and the job was given {len(given)}.")
    chosen = given[:count]
    if any(gpu.is_split for gpu in chosen):
        raise SiteFault(SPLIT)
    _require_devices(chosen)
    return chosen


def describe_gpus(gpus: Sequence[Gpu]) -> str:
    return ", ".join(f"{count} × {model}" for model, count in Counter(gpu.model for gpu in gpus).items())


def variables(gpus: Sequence[Gpu]) -> dict[str, str]:
    # A cache of compiled kernels would end with the run, and only use up its scratch space.
    return {VISIBLE: ",".join(gpu.uuid for gpu in gpus), **({"CUDA_CACHE_DISABLE": "1"} if gpus else {})}


def devices(gpus: Sequence[Gpu]) -> list[str]:
    return [*CONTROL_DEVICES, *filter(os.path.exists, OPTIONAL_DEVICES), *(gpu.device for gpu in gpus)]


def system_paths(gpus: Sequence[Gpu]) -> list[str]:
    return [*SYSTEM_PATHS, *(f"/sys/bus/pci/devices/{gpu.bus}" for gpu in gpus if gpu.bus)]


def driver_libraries() -> list[Path]:
    """Where the dynamic linker looks for them, which may be outside the system's folders."""
    try:
        found = DRIVER_LIBRARY.findall(LINKER_CACHE.read_bytes())
    except OSError:
        return []
    return sorted({Path(path.decode()) for path in found if os.path.exists(path)})


def processes(gpus: Sequence[Gpu]) -> set[int]:
    """The ids of the processes that compute on any of these GPUs."""
    listing = _nvidia_smi("--query-compute-apps=gpu_uuid,pid", "--format=csv,noheader")
    ours = {gpu.uuid for gpu in gpus}
    return {int(pid) for uuid, pid in re.findall(r"(?m)^(\S+), *([0-9]+)\s*$", listing) if uuid in ours}


def _present() -> list[Gpu]:
    """The GPUs that this process can open, by index. Only the full report has their minor numbers."""
    from xml.etree import ElementTree  # Slow to import, and most jobs have no GPU.

    try:
        return [
            Gpu(
                uuid=gpu.findtext("uuid", "").strip(),
                model=" ".join(gpu.findtext("product_name", "").split()) or "GPU",
                minor=int(gpu.findtext("minor_number", "")),
                bus=gpu.get("id", "")[-12:].lower(),
                is_split=gpu.findtext("mig_mode/current_mig") == "Enabled",
            )
            for gpu in ElementTree.fromstring(_nvidia_smi("-q", "-x")).findall("gpu")
        ]
    except (ElementTree.ParseError, ValueError) as error:
        raise SiteFault(f"nvidia-smi's report of the GPUs can't be read: {error}.") from error


def _assigned() -> list[str] | None:
    """The scheduler's names for the job's GPUs, or None if it doesn't say."""
    for variable in ASSIGNMENTS:
        if variable in os.environ:
            names = os.environ[variable].replace(",", " ").split()
            return [name for name in names if name not in NO_GPU]
    if path := os.environ.get(TORQUE_FILE):
        lines = re.findall(r"(?m)^(\S+)-gpu([0-9]+)$", Path(path).read_text(errors="replace"))
        here = platform.node().partition(".")[0]
        return [index for host, index in lines if host.partition(".")[0] == here] or None
    return None


def _given(present: list[Gpu]) -> list[Gpu]:
    if (names := _assigned()) is None:
        return present
    if any(name.startswith("MIG-") for name in names):
        raise SiteFault(SPLIT)
    names = list(dict.fromkeys(names))
    # A cgroup hides the other GPUs, and not every scheduler then numbers the job's from 0.
    if len(names) == len(present) and not any(name.startswith("GPU-") for name in names):
        return present
    return list(dict.fromkeys(_named(name, present) for name in names))


def _named(name: str, present: list[Gpu]) -> Gpu:
    if name.startswith("GPU-"):  # HTCondor gives only the start of a UUID.
        found = [gpu for gpu in present if gpu.uuid.startswith(name)]
    elif index := re.fullmatch(r"(?i)(?:cuda|gpu)?([0-9]{1,4})", name):
        found = present[int(index[1]) :][:1]
    else:
        found = []
    if len(found) != 1:
        raise SiteFault(f"The job was given the GPU {name[:60]!r}, which nvidia-smi doesn't list.")
    return found[0]


def _require_devices(chosen: Sequence[Gpu]) -> None:
    if not all(map(os.path.exists, CONTROL_DEVICES)):
        # On a node that has just booted, the first CUDA program runs this setuid helper. A sandbox can't.
        with suppress(OSError, subprocess.TimeoutExpired):
            argv = ["nvidia-modprobe", "-u", "-c=0"]
            subprocess.run(argv, capture_output=True, timeout=COMMAND_SECONDS, check=False)
    for device in (*CONTROL_DEVICES, *(gpu.device for gpu in chosen)):
        if not os.access(device, os.R_OK | os.W_OK):
            raise SiteFault(f"CUDA needs {device}, which is missing or closed to the judge's account.")


def _nvidia_smi(*arguments: str) -> str:
    try:
        done = subprocess.run(
            ["nvidia-smi", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=COMMAND_SECONDS,
            check=False,
        )
    except OSError as error:
        raise SiteFault(f"The job needs a GPU, and nvidia-smi can't be started: {error.strerror}.") from error
    except subprocess.TimeoutExpired as error:
        raise SiteFault(f"nvidia-smi did not answer within {COMMAND_SECONDS} s.") from error
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split())[:300].rstrip(".")
        raise SiteFault(f"The job needs a GPU, and nvidia-smi failed: {said or f'status {done.returncode}'}.")
    return done.stdout
