"""Behind SSSD, an LDAP outage looks like "no such user", while known users still come from its cache.

Each test runs against an imitation. GRIDCHALLENGE_REAL_SSSD=1 adds the campus's slapd and SSSD.
"""

import os

import pytest

from tests.support.sites.agent import account, states
from tests.support.sites.campus import Campus
from tests.support.waiting import until

pytestmark = pytest.mark.slow

# `known` is always in the cache. gc-ldap is found only while the server is up.
IMITATION = r"""
#include <nss.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>
static enum nss_status answer(int known, int member, struct passwd *result) {
    *result = (struct passwd){known ? "known" : "gc-ldap", "x", known ? 5000 : UID, 100, "", "/", "/bin/sh"};
    return known || (member && !access("/run/ldap-up", F_OK)) ? NSS_STATUS_SUCCESS : NSS_STATUS_NOTFOUND;
}
enum nss_status _nss_sss_getpwnam_r(const char *name, struct passwd *result) {
    return answer(!strcmp(name, "known"), !strcmp(name, "gc-ldap"), result);
}
enum nss_status _nss_sss_getpwuid_r(uid_t uid, struct passwd *result) {
    return answer(uid == 5000, uid == UID, result);
}
"""
SSSCTL = """#!/bin/sh
if [ "$1" = domain-list ]; then echo campus
elif [ -e /run/ldap-up ]; then echo "Online status: Online"
else echo "Online status: Offline"; fi
"""
PERSON = """
dn: uid={0},ou=People,dc=lab,dc=test
objectClass: account
objectClass: posixAccount
cn: {0}
uidNumber: {1}
gidNumber: 100
homeDirectory: /
"""


class Imitation:
    def __init__(self, start_site):
        self.site = site = start_site()
        site.put("/usr/local/sbin/sssctl", SSSCTL, 0o755)
        build = (
            f"cc -shared -fPIC -DUID={site.info.uid_range[0]} -Wl,-soname,$so -o /usr/local/lib/$so -x c -"
        )
        site.sh(f"so=libnss_sss.so.2; {build}; ldconfig -X", input=IMITATION.encode())
        site.sh("mkdir -p /etc/sssd; touch /etc/sssd/sssd.conf")
        self.start()

    def start(self):
        self.site.sh("touch /run/ldap-up")

    STOP = "rm -f /run/ldap-up"


class Real:
    def __init__(self, start_site):
        self.site = site = start_site(campus=True)
        site.sh("lab-service mounts stop")  # Here the agent makes local accounts, with local homes.
        people = PERSON.format("known", 5000) + PERSON.format("gc-ldap", site.info.uid_range[0])
        Campus(site.lab, site.name).change_directory(people)

    def start(self):
        self.site.sh("ssh alpha-admin lab-service slapd start")
        # SIGUSR2 has it try at once, and not after a minute.
        retry = "sssctl domain-list; pkill -USR2 -x sssd; sleep 0.5"
        until(lambda: self.site.succeeds(f"{retry}; sssctl domain-status -o campus | grep ': Online'"))

    STOP = "ssh -n alpha-admin lab-service slapd stop"


@pytest.fixture(params=[Imitation, Real] if os.environ.get("GRIDCHALLENGE_REAL_SSSD") else [Imitation])
def directory(request, start_site):
    service = request.param(start_site)
    service.site.install("--scheduler", "none")
    service.site.sh("sed -i 's/^passwd:.*/passwd: files sss/' /etc/nsswitch.conf; getent passwd known")
    return service


@pytest.mark.parametrize("midway", [False, True])
def test_nobody_gets_the_name_or_uid_of_someone_in_ldap_while_it_is_down(directory, midway):
    site, uid = directory.site, directory.site.info.uid_range[0]
    assert site.preflight()["directory"]["ok"]
    site.set_policy(directory_user="known")
    if midway:  # It goes down just after the agent has found it up.
        script = (
            f'#!/bin/sh\n/usr/bin/getent "$@"; s=$?\n[ "$4" != known ] || {{ {directory.STOP}; }}; exit $s\n'
        )
        site.put("/usr/local/bin/getent", script, 0o755)
    else:
        site.sh(directory.STOP)
    wish = account("gc-a"), account("gc-ldap")
    reply = site.apply(*wish)
    site.sh("rm -f /usr/local/bin/getent")
    assert site.succeeds(f"getent passwd known && ! getent passwd {uid} && ! getent passwd gc-ldap")
    assert (states(reply), reply["changes"]) == ({"gc-a": "failed", "gc-ldap": "failed"}, [])
    assert "SSSD's domain campus is offline" in reply["accounts"]["gc-a"]["messages"][0]
    assert not site.preflight()["directory"]["ok"]

    directory.start()
    reply = site.apply(*wish)
    assert states(reply) == {"gc-a": "ready", "gc-ldap": "conflict"}
    assert reply["accounts"]["gc-a"]["uid"] == uid + 1


def test_the_processes_and_files_of_whoever_has_a_deleted_accounts_uid_are_safe_in_an_outage(start_site):
    directory = Imitation(start_site)
    site, uid = directory.site, directory.site.info.uid_range[0]
    site.install("--scheduler", "none")
    site.apply(account("gc-a"))
    site.sh("userdel -r gc-a; sed -i 's/^passwd:.*/passwd: files sss/' /etc/nsswitch.conf")
    site.sh("touch /tmp/theirs; setsid sleep 600 >/dev/null 2>&1 </dev/null &", user="gc-ldap")
    for _ in range(2):  # The second time, the agent has recorded the account as removed.
        site.sh(directory.STOP)
        assert site.teardown("gc-a")["gone"] == []
        assert site.succeeds(f"pgrep -U {uid} sleep; test -e /tmp/theirs")
        directory.start()
        site.teardown("gc-a")
    site.sh("printf '#!/bin/sh\\nexit 1\\n' > /usr/local/sbin/sssctl")
    assert "sssd-tools and sssd-dbus" in site.apply(account("gc-b"))["accounts"]["gc-b"]["messages"][0]
