import pytest

from testbed.models import Site
from tests.support import factories
from tests.support.sites import rig


@pytest.fixture
def site(event):
    rig.assume_healthy(rig.record("alpha", cpus_per_node=8)).events.add(event)
    Site.objects.update(host_key=factories.ssh_key())
    return Site.objects.get()
