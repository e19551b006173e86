"""Real throwaway sites on one Linux machine, for the demo and the tests. See docs/development/lab.md."""

from testbed.lab.control import Lab
from testbed.lab.detection import detect, missing_packages
from testbed.lab.model import MAX_SITES, LabError, LabSite, SiteSpec, grid_specs, site_names

__all__ = [
    "MAX_SITES",
    "Lab",
    "LabError",
    "LabSite",
    "SiteSpec",
    "detect",
    "grid_specs",
    "missing_packages",
    "site_names",
]
