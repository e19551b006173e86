"""`demo --campus`, from a new person's key to ranked entries. No other module starts a campus."""

import importlib
import pkgutil

import pytest

from tests.support import campus_checks, factories
from tests.support.paths import CHECKOUT
from tests.support.portal import RunningPortal, stock_ssh
from tests.support.sites.campus import SPEC, Campus
from tests.support.sites.lab import require_sites
from tests.support.waiting import until

pytestmark = pytest.mark.slow

PROBLEMS = CHECKOUT / "portal/problems"


@pytest.fixture(scope="module")
def portal(tmp_path_factory):
    require_sites(SPEC)
    arguments = "demo", "--campus", "--no-samples", "--problems", "hailstones"
    with RunningPortal(tmp_path_factory.mktemp("campus"), *arguments) as running:
        yield running


@pytest.fixture(scope="module")
def campus(portal):
    return Campus(portal.lab)


def ranked(portal, problem, sample):
    entry = portal.json("submit", PROBLEMS / problem / "samples" / sample, "--problem", problem, "--wait")
    rows = portal.json("leaderboard", "--problem", problem)["rows"]
    assert entry["verdict"] == "accepted"
    assert [(row["team"], row["seconds"]) for row in rows] == [("Demo participant", entry["seconds"])]


def test_a_new_key_opens_both_login_nodes(portal, campus, tmp_path):
    (tmp_path / "id.pub").write_text(factories.ssh_key(tmp_path / "id"))
    portal.json("key", "add", tmp_path / "id.pub")

    def settled():
        [site] = portal.json("status")["sites"]
        assert site["state"] != "failed", site
        return site["state"] == "ready" and site

    account = until(settled, 400)["account"]
    config = portal.json("ssh-config", "--out", tmp_path / "ssh")["config"]
    reached = set()

    def has_reached_both():  # The portal's own connections take turns too.
        login = stock_ssh("-F", config, "campus", "touch here && id -un && uname -n", key=tmp_path / "id")
        assert login.stdout.split()[:1] == [account], login.stderr
        reached.add(login.stdout.split()[1])
        return reached == set(campus.login_nodes)

    until(has_reached_both)
    assert campus.succeeds(f"getent -s sss passwd {account}", node=campus.nodes[0])


def test_an_openmp_entry_is_ranked(portal):
    ranked(portal, "objects", "openmp.c")


def test_an_mpi_entry_is_ranked_on_two_nodes(portal, campus):
    until(lambda: "hailstones is open" in portal.output or "hailstones:" in portal.output, 600, "validation")
    assert "hailstones is open" in portal.output
    ranked(portal, "hailstones", "ranks.c")
    until(
        lambda: (
            "contest|standard|compute|2" in campus.sh("sacct -nXP -u judge -o account,qos,partition,nnodes")
        )
    )


for found in pkgutil.iter_modules(campus_checks.__path__):
    for name, check in vars(importlib.import_module(f"{campus_checks.__name__}.{found.name}")).items():
        if name.startswith("check_"):
            globals()[f"test_{found.name}_{name.removeprefix('check_')}"] = check
