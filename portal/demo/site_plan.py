"""Which lab sites the demo has: public ones and a private one on one network, where this machine allows."""

import sys
from collections.abc import Sequence

from testbed.lab import LabError, SiteSpec, detection, site_names
from testbed.lab.model import Wan

SLURM_NODES = 2
PRIVATE = "gamma"


def specs(
    count: int, slurm: Sequence[str], earlier: Sequence[SiteSpec], *, cpus: int = 0, is_isolated: bool = True
) -> list[SiteSpec]:
    """A site that the lab already has stays as it is."""
    names, kept = site_names(count), {spec.name: spec for spec in earlier}
    for name in slurm:
        if name not in names:
            raise LabError(
                f"--slurm {name} names none of the demo's sites: {', '.join(names) or 'it has none'}."
            )
        if name in kept and kept[name].scheduler != "slurm":
            raise LabError(f"{name} already exists without Slurm. Use a new site, or another --data folder.")
    for name in names:
        if cpus and is_isolated and name in kept and kept[name].cpus != cpus:
            raise LabError(f"{name} already exists with other CPUs. Use another --data folder for --cpus.")
    earlier = [spec for spec in earlier if not spec.campus]
    # New sites go where the others are, since a run can't have sites both on and off that network.
    is_joined = any(spec.wan for spec in earlier) if earlier else bool(names) and is_isolated and _can_join()
    cpus = cpus or (earlier[0].cpus if earlier else 0)

    def new(name: str) -> SiteSpec:
        wan: Wan = "" if not is_joined else "private" if name == PRIVATE and _has_slurm() else "public"
        if name in slurm:
            return SiteSpec(name, "slurm", node_count=SLURM_NODES, wan=wan, cpus=cpus)
        return SiteSpec(name, "slurm" if wan == "private" else "fork", wan=wan, cpus=cpus)

    return [kept.get(name) or new(name) for name in names]


def _can_join() -> bool:
    if why := detection.why_no_network_between_sites():
        print(f"{why} So no site is private.", file=sys.stderr)
    return not why


def _has_slurm() -> bool:
    """Only a cluster has nodes behind its front end."""
    if missing := detection.missing_packages(SiteSpec(PRIVATE, "slurm")):
        print(f"No site is private, since that needs these packages: {', '.join(missing)}.", file=sys.stderr)
    return not missing
