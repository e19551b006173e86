"""Real throwaway sites on one Linux machine, for the demo and the tests. See docs/lab.md."""

from testbed.lab.control import Lab
from testbed.lab.model import MAX_SITES, LabError, LabSite, SiteSpec, site_names
from testbed.lab.support import Support, detect, missing_packages

__all__ = [
    "MAX_SITES",
    "Lab",
    "LabError",
    "LabSite",
    "SiteSpec",
    "Support",
    "detect",
    "missing_packages",
    "site_names",
]
