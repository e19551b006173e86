"""A team in the demo climbs the board by taking more sites, one of them private, and wins the final."""

import time

import pytest

from portal.contest.formats.problems.packages import bundled
from testbed.lab import SiteSpec
from tests.support import small_problem
from tests.support.portal import RunningPortal
from tests.support.sites.lab import require_sites
from tests.support.waiting import until

pytestmark = pytest.mark.slow

PROBLEM = "objects-grid"
TEAM, RIVAL = "Demo participant", "Person 1"
COUNTING = b"    count_tiles(numbers, count);\n"
# Of the timed image's four tiles, each beyond a rank's second takes 2 s. So the shape decides the order.
DAWDLING = b'    sleep(!stat("0", &about) && about.st_size > 9999 && count > 2 ? 2 * (count - 2) : 0);\n'


def test_more_sites_climb_the_board_and_the_final_names_one_winner(tmp_path):
    require_sites(SiteSpec("gamma", "slurm", wan="private"))
    tuned = bundled()[PROBLEM].samples()["tuned.c"]
    assert tuned.count(COUNTING) == 1
    (tmp_path / "entry.c").write_bytes(tuned.replace(COUNTING, DAWDLING + COUNTING))
    options = "--cpus", "1", "--people", "1", "--no-samples"
    with RunningPortal(tmp_path, "demo", *options, command=small_problem.COMMAND) as portal:

        def enter(*shape, role="participant"):
            entry = portal.json("submit", "entry.c", "--problem", PROBLEM, *shape, "--wait", role=role)
            assert entry["verdict"] == "accepted"

        def board():
            return portal.json("leaderboard", "--problem", PROBLEM)["rows"]

        enter("--site", "alpha", "--site", "beta", "--weights", "3,1", role=1)
        enter()
        assert [row["team"] for row in board()] == [RIVAL, TEAM]

        enter("--site", "alpha", "--site", "beta", "--site", "gamma", "--deal", "cyclic")
        first, second = board()
        assert (first["team"], second["team"]) == (TEAM, RIVAL)
        assert [one["site"] for one in first["shape"]["sites"]] == ["alpha", "beta", "gamma"]
        assert first["node_seconds"] == pytest.approx(3 * first["seconds"], abs=0.01)
        assert [one["addresses"] for one in portal.api("GET", "status")["sites"]] == [
            "public",
            "public",
            "private",
        ]
        routes = portal.api("GET", "routes")["routes"]
        assert [route["via"] for route in routes if route["target"] == "gamma"] == [["gamma"]] * 2

        final = portal.api("POST", f"problems/{PROBLEM}/runoffs", {"stage": "final"})["runoff"]["id"]

        def ended():
            time.sleep(0.5)
            found = portal.api("GET", f"runoffs/{final}")
            assert not found["runoff"]["held"], found["faults"]
            return found["runoff"]["state"] != "running" and found

        rows = until(ended, 900, "the final")["rows"]
        assert [(row["rank"], row["team"]) for row in rows] == [(1, TEAM), (2, RIVAL)]
        assert "Traceback" not in portal.output
