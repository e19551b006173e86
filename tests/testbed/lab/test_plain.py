"""The fallback without namespaces."""

import getpass
from pathlib import Path

import pytest

from testbed.lab import Lab, LabError, SiteSpec

pytestmark = pytest.mark.slow


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDCHALLENGE_LAB_MODE", "plain")
    lab = Lab(tmp_path / ("a long name, 100% 'quoted' \"é\" \\ " * 4) / "lab")
    yield lab
    lab.destroy()


def test_there_is_one_fork_site_with_a_home_of_its_own(lab, ssh_client):
    [site] = lab.up([SiteSpec("alpha", scheduler="slurm", gatekeeper=True), SiteSpec("beta")])
    assert (site.name, site.scheduler, site.gatekeeper, site.isolated) == ("alpha", "fork", None, False)
    assert site.judge_user == getpass.getuser()
    assert "Permission denied" in ssh_client.ssh(site, site.judge_user, "true").stderr
    lab.authorize_judge("alpha", ssh_client.public_key)
    home = ssh_client.ssh(site, site.judge_user, 'printf %s "$HOME"').stdout
    assert Path(home).is_relative_to(lab.folder)
    assert Path(site.work_dir).is_dir()
    assert Path(site.machine_lock).is_file()


def test_what_is_meant_for_a_site_never_lands_on_this_machine(lab, tmp_path):
    lab.up([SiteSpec("alpha")])
    with pytest.raises(LabError, match="not isolated"):
        lab.put("alpha", str(tmp_path / "agent"), b"")
    with pytest.raises(LabError, match="not isolated"):
        lab.run("alpha", ["touch", str(tmp_path / "agent")])
    assert not (tmp_path / "agent").exists()


def test_it_stays_plain_when_more_becomes_possible(lab, monkeypatch):
    sites = lab.up([SiteSpec("alpha")])
    lab.down()
    monkeypatch.delenv("GRIDCHALLENGE_LAB_MODE")
    assert lab.up([SiteSpec("alpha"), SiteSpec("beta")]) == sites
