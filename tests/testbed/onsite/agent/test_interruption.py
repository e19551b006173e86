"""Killed at any point, or run twice at once."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.paths import CHECKOUT
from tests.support.sites.agent import GRID_MAPFILE, PROGRAM, account, actions, states
from tests.support.waiting import until

pytestmark = pytest.mark.slow
IMPATIENT = f"""
import sys
sys.path.insert(0, "{PROGRAM}")
from agent import __main__
from agent.core import record
record.LOCK_SECONDS = 0.5
__main__.main()
"""


@pytest.mark.parametrize("kind", ["site", "home_keys_site"])
def test_killed_before_any_write_it_leaves_valid_files_and_converges(kind, request):
    site = request.getfixturevalue(kind)
    site.put(GRID_MAPFILE, '# The site\'s own\n"/CN=Staff" judge\n')
    site.put("/root/kill_points.py", (CHECKOUT / "tests/support/sites/kill_points.py").read_bytes())
    arguments = json.dumps([site.request("hello"), account("gc-a")]).encode()
    kills = json.loads(site.sh(f"{site.python} kill_points.py", input=arguments, timeout=900))
    assert min(kills.values()) > 20
    assert site.sh("find /etc /home /var/lib -name '*.gridchallenge-new'") == ""


def test_runs_at_once_and_the_sites_own_useradd_lose_nothing(site):
    wish = [account(f"gc-{number}x") for number in range(30)]
    request = site.request("apply", generation=1, accounts=wish)
    with ThreadPoolExecutor(5) as pool:
        staff = pool.submit(site.sh, "for n in $(seq 10); do useradd -u $((2000 + n)) staff$n; done")
        replies = list(pool.map(site.send, [request] * 4))
        staff.result()
    assert all(set(states(reply).values()) == {"ready"} for reply in replies)
    assert sorted(actions(reply).count("create_account") for reply in replies) == [0, 0, 0, 30]
    assert site.sh("pwck -qr; grpck -r; grep -c -e ^gc- -e ^staff[0-9] /etc/passwd") == "40"
    assert len(site.read(GRID_MAPFILE).splitlines()) == 30


def test_a_run_that_cannot_get_the_lock_says_busy(site):
    site.set_policy(push="sh -c 'touch /root/started; until test -e /root/go; do sleep 0.1; done'")
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(site.apply, account("gc-a"))
        until(lambda: site.succeeds("test -e /root/started"))
        assert site.ask("hello")["generation"] == 1
        request = json.dumps(site.request("plan", generation=1, accounts=[account("gc-a")])).encode()
        reply = json.loads(site.sh(f"{site.python} -c {shlex.quote(IMPATIENT)}", input=request))
        assert reply["error"]["code"] == "busy"
        site.sh("touch /root/go")
        assert states(first.result()) == {"gc-a": "ready"}
