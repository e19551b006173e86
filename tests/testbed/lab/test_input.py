"""What the lab refuses before it starts anything."""

import pytest

from testbed.lab import Lab, LabError, SiteSpec, detect, site_names


def test_site_names():
    assert site_names(3) == ["alpha", "beta", "gamma"]
    assert len(set(site_names(12))) == 12
    with pytest.raises(LabError, match="up to 12"):
        site_names(13)


@pytest.mark.parametrize("name", ["", "Alpha", "../x", "a b", "alpha\n", "-a", "a-", "9", "a" * 31])
def test_a_name_has_to_suit_a_host_and_a_folder(name):
    with pytest.raises(LabError, match="can't name a lab site"):
        SiteSpec(name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheduler": "pbs"}, "no scheduler 'pbs'"),
        ({"accounting": True}, "Only a Slurm site"),
        ({"scheduler": "slurm", "node_count": 0}, "1 to 8 nodes"),
        ({"campus": True, "scheduler": "sge"}, "A campus runs Slurm"),
        ({"wan": "open"}, "public or private"),
        ({"wan": "private"}, "needs back-end nodes"),
        ({"wan": "public", "campus": True}, "A campus can't join"),
        ({"wan_delay_ms": 5}, "Only a public or private site has a delay"),
        ({"work_tmpfs_mb": 0}, "at least 1 MB"),
    ],
)
def test_impossible_sites(options, message):
    with pytest.raises(LabError, match=message):
        SiteSpec("alpha", **options)


def test_a_campus_is_never_replaced_by_a_plain_site(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDCHALLENGE_LAB_MODE", "plain")
    with pytest.raises(LabError, match="A campus needs separate sites"):
        Lab(tmp_path).up([SiteSpec("campus", campus=True)])
    assert Lab(tmp_path).sites() == []


def test_a_forced_mode(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDCHALLENGE_LAB_MODE", "none")
    assert detect().mode == "none"
    with pytest.raises(LabError, match="GRIDCHALLENGE_LAB_MODE is set to none"):
        Lab(tmp_path).up([SiteSpec("alpha")])
    monkeypatch.setenv("GRIDCHALLENGE_LAB_MODE", "docker")
    with pytest.raises(LabError, match="it can be root, rootless, plain, none"):
        detect()


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "damaged"), ("[]", "damaged"), ('{"format": 1}', "damaged"), ('{"format": 2}', "has format 2")],
)
def test_an_unreadable_record_is_left_alone(tmp_path, text, message):
    (tmp_path / "lab.json").write_text(text)
    with pytest.raises(LabError, match=message):
        Lab(tmp_path).up([SiteSpec("alpha")])
    assert (tmp_path / "lab.json").read_text() == text


def test_a_folder_of_other_sites_is_not_taken_over(tmp_path):
    (tmp_path / "sites").mkdir()
    with pytest.raises(LabError, match="is in use"):
        Lab(tmp_path).up([SiteSpec("alpha")])
    Lab(tmp_path).destroy()
    assert (tmp_path / "sites").exists()


def test_a_missing_lab_is_down(tmp_path):
    with Lab(tmp_path / "lab") as lab:
        assert lab.sites() == []
        with pytest.raises(LabError, match="There is no lab"):
            lab.start("alpha")
    lab.destroy()
    assert not lab.folder.exists()
