"""The demo on machines that allow less than a full lab."""

from urllib.request import urlopen

import pytest

from tests.support.paths import CHECKOUT
from tests.support.portal import RunningPortal

pytestmark = pytest.mark.slow

TUNED = CHECKOUT / "portal/problems/objects/samples/tuned.c"


def test_without_namespaces_or_redis_entries_are_still_timed(tmp_path):
    env = {"GRIDCHALLENGE_LAB_MODE": "plain", "GRIDCHALLENGE_BROKER": "spool"}
    with RunningPortal(tmp_path, "demo", "--no-samples", env=env) as portal:
        assert "not isolated" in portal.output
        assert "not isolated" in urlopen(f"{portal.url}/status/").read().decode()
        assert [one["state"] for one in portal.json("status")["sites"]] == ["not_managed"]
        entry = portal.json("submit", TUNED, "--wait")
        assert (entry["verdict"], entry["seconds"] > 0) == ("accepted", True)
        assert [row["team"] for row in portal.json("leaderboard")["rows"]] == ["Demo participant"]
        assert (portal.data / "spool").is_dir()  # The first message creates it.


def test_without_sshd_the_portal_runs_alone_and_keeps_entries(tmp_path):
    with RunningPortal(tmp_path, "demo", env={"GRIDCHALLENGE_LAB_MODE": "none"}) as portal:
        assert "GRIDCHALLENGE_LAB_MODE is set to none" in portal.output
        assert "runs alone" in portal.output
        assert portal.json("status")["sites"] == []
        assert portal.json("submit", TUNED)["verdict"] is None
        assert [one["verdict"] for one in portal.json("submissions")["submissions"]] == [None]
        assert portal.json("leaderboard")["rows"] == []
