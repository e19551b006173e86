import pytest

from testbed.lab import Lab
from tests.support.sites.lab import Client


@pytest.fixture
def ssh_client(tmp_path_factory):
    return Client(tmp_path_factory.mktemp("client"))


@pytest.fixture
def new_lab(tmp_path):
    lab = Lab(tmp_path / "lab")
    yield lab
    lab.destroy()
