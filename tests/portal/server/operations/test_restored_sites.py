import pytest

from tests.support import factories
from tests.support.browser import chromium, log_in, look
from tests.support.portal import RunningPortal
from tests.support.waiting import until


@pytest.mark.slow
def test_a_restored_portal_changes_no_account_until_a_person_confirms(tmp_path):
    def is_ready():
        return [site["state"] for site in portal.json("status")["sites"]] == ["ready"]

    def opens():
        return key.split()[1] in portal.lab.run("alpha", ["sh", "-c", "cat /etc/ssh/keys/*"]).stdout.decode()

    (tmp_path / "id.pub").write_text(key := factories.ssh_key())
    with RunningPortal(tmp_path, "demo", "--sites", "1", "--no-samples") as portal:
        (fingerprint,) = portal.json("key", "add", "id.pub")["fingerprints"]
        until(is_ready, 240)
        portal.json("backup", "--data", portal.data, "backup.zip")
        portal.json("key", "remove", fingerprint)
        until(lambda: not opens(), 240)
        portal.stop()

        old = portal.data.rename(tmp_path / "old")
        portal.env.pop("DATABASE_URL", None)
        restored = portal.run("restore", "--data", portal.data, "backup.zip", role=None)
        assert "Changes page: alpha" in restored.stdout, restored.stderr
        (old / "lab").rename(portal.data / "lab")
        portal.start()
        with chromium(portal.url) as new_page:
            page = log_in(new_page(), **portal.demo["organiser"])
            page.goto("/sites/alpha/plan/")
            page.get_by_text("The site is ahead of the portal").wait_for()
            look(page, "restored-site")
            assert not opens()
            page.get_by_role("button", name="Carry on").click()
        until(opens, 240)
