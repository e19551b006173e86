import pytest

from testbed.models import Site
from tests.support import factories
from tests.support.free_routine import Actor, new_team
from tests.support.sites import rig


@pytest.fixture
def boss(event, organiser):
    return Actor(event, organiser)


@pytest.fixture
def team(event):
    return new_team(event, "Alice Example")


@pytest.fixture
def site(event):
    rig.assume_healthy(rig.record("alpha", cpus_per_node=8)).events.add(event)
    Site.objects.update(host_key=factories.ssh_key())
    return Site.objects.get()
