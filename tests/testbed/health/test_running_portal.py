"""With a real worker and beat, a hung site raises one alert and delays no other."""

import re
from urllib.request import urlopen

import pytest

from tests.support.portal import RunningPortal
from tests.support.sites import rig
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def tile(portal, name):
    with urlopen(f"{portal.url}/status/", timeout=120) as response:
        return re.search(f'data-site="{name}".*?</section>', response.read().decode(), re.DOTALL)[0]


def mails(portal, subject):
    """To the organiser."""
    pattern = f"^Subject: .*{subject}\n.*\nTo: {re.escape(portal.demo['organiser']['email'])}$"
    texts = [path.read_text() for path in (portal.data / "mail").glob("*")]
    return sum(len(re.findall(pattern, text, re.MULTILINE)) for text in texts)


def test_a_hung_site_alerts_once_while_the_other_is_checked_as_usual(tmp_path):
    env = {"GRIDCHALLENGE_HEALTH_SECONDS": "3"}
    with RunningPortal(tmp_path, "demo", "--sites", "2", "--no-samples", env=env) as portal:
        until(lambda: all("Healthy" in tile(portal, name) for name in ("alpha", "beta")))
        rig.root(portal.lab, "beta", "kill -STOP $(cat /run/lab/sshd.pid)")
        checked = {"alpha": set(), "beta": set()}

        def alpha_is_ahead():
            """Had they taken turns, alpha would never be checked more often than beta."""
            for name, times in checked.items():
                times.add(re.search('datetime="(.*?)"', tile(portal, name))[1])
            return len(checked["alpha"]) > len(checked["beta"]) + 1

        until(lambda: alpha_is_ahead() and mails(portal, "beta is down"), 240)
        assert "does not answer" in tile(portal, "beta")
        rig.root(portal.lab, "beta", "kill -CONT $(cat /run/lab/sshd.pid)")
        until(lambda: mails(portal, "beta has recovered"), 240)
        assert [mails(portal, subject) for subject in ("beta is down", "beta has .*", "alpha .*")] == [
            1,
            1,
            0,
        ]
        assert "Traceback" not in portal.output
