import os

import pytest

from testbed.lab import Lab, SiteSpec
from testbed.onsite.runner.sandbox import toolchain
from tests.support.sites.runner import Node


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


@pytest.fixture
def system_toolchain(monkeypatch):
    """For a sandbox outside the lab, which would have to show whatever the tests' own environment names."""
    for name in (*toolchain.SEARCH_PATHS, *toolchain.CHOICES):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", os.defpath)
