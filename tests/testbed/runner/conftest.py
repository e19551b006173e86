import pytest

from testbed.lab import Lab, SiteSpec
from tests.testbed.runner.harness import Node


@pytest.fixture(scope="module")
def runner_lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("runner") / "lab")
    yield lab
    lab.destroy()


@pytest.fixture(scope="module")
def node(runner_lab):
    (site,) = runner_lab.up([SiteSpec("alpha")])
    assert site.isolated, "These tests need a lab with namespaces."
    return Node(runner_lab, site)
