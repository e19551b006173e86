"""An account is ready only if sshd and PAM let it in. Each answer is compared with a real login."""

import pytest

from tests.support.sites.agent import account, bare, states

pytestmark = pytest.mark.slow


def test_pam_access_and_groups_decide_for_each_account(site):
    wish = site.ada(), account("gc-b", keys=[bare(site.person)])

    def refusal():
        answers = site.apply(*wish)["accounts"]
        assert answers["gc-b"]["state"] == "ready"
        assert (answers["gc-ada"]["state"] == "ready") == site.can_log_in()
        return " ".join(answers["gc-ada"]["messages"])

    site.sh("sed -i '1i account required pam_access.so' /etc/pam.d/sshd; groupadd guests")
    site.put("/etc/security/access.conf", "-:gc-ada:ALL\n")
    assert "Permission denied. Ask the site's administrator to let gc-ada log in." in refusal()
    site.put("/etc/security/access.conf", "-:(guests):ALL\n")
    assert refusal() == ""

    site.sh("usermod -aG guests gc-ada")  # No file of rules changes, so it takes a self-test, or an hour.
    assert not site.ask("selftest", names=["gc-ada"])["selftests"]["gc-ada"]["ok"]
    assert "PAM's rules" in refusal()
    site.put("/etc/security/access.conf", "-:gc-ada:ALL EXCEPT 127.0.0.1\n")
    assert "set login_from" in site.apply(*wish)["accounts"]["gc-ada"]["messages"][0]
    site.set_policy(login_from="127.0.0.1")
    assert refusal() == ""

    site.configure_sshd("Match Group guest?\nAuthenticationMethods publickey,publickey")
    assert "a key alone" in refusal()


def test_a_type_of_key_that_sshd_refuses_is_named_to_the_installer_and_the_participant(new_site):
    new_site.configure_sshd("PubkeyAcceptedAlgorithms rsa-sha2-512")
    assert "sshd takes no ssh-ed25519 key from root" in new_site.install("--scheduler", "none")
    rsa = new_site.sh("ssh-keygen -qN '' -t rsa -b 1024 -f id; cut -d' ' -f1,2 id.pub")
    reply = new_site.apply(new_site.ada(), account("gc-b", keys=[rsa]))
    assert states(reply) == {"gc-ada": "failed", "gc-b": "ready"}
    assert "such as ECDSA or RSA" in reply["accounts"]["gc-ada"]["messages"][0]
