import pytest

from testbed.lab import Lab, SiteSpec
from tests.support.sites.agent import Site
from tests.support.sites.lab import require_sites


@pytest.fixture
def start_site(tmp_path):
    lab = Lab(tmp_path / "lab")

    def start(**options):
        spec = SiteSpec("alpha", **options)
        require_sites(spec)
        (info,) = lab.up([spec])
        return Site(lab, info, tmp_path)

    yield start
    lab.destroy()


@pytest.fixture
def new_site(start_site):
    return start_site()


@pytest.fixture
def site(new_site):
    new_site.install("--scheduler", "none")
    return new_site


@pytest.fixture
def home_keys_site(new_site):
    """A site with sshd's stock AuthorizedKeysFile."""
    new_site.configure_sshd("AuthorizedKeysFile .ssh/authorized_keys .ssh/authorized_keys2")
    new_site.install("--scheduler", "none")
    return new_site
