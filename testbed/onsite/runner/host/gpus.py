"""The GPUs that the scheduler gave the job."""

from __future__ import annotations

from ..faults import SiteFault


def choose_gpus(count: int) -> list[str]:
    if count:
        raise SiteFault(f"The problem needs {count} GPUs, and the job was given 0.")
    return []
