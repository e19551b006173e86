"""Behind SSSD, an LDAP outage looks like "no such user", while known users still come from its cache.

Each test runs against an imitation. GRIDCHALLENGE_REAL_SSSD=1 adds slapd and SSSD, which need the packages
slapd, sssd-ldap, sssd-tools, sssd-dbus, libnss-sss and dbus-daemon. The tests don't install them, since
they change the machine's own nsswitch.conf.
"""

import os

import pytest

from tests.support.sites.agent import account, states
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
SLAPD = """
objectclass ( 1.3.6.1.1.1.2.0 NAME 'posixAccount' STRUCTURAL MAY ( cn $ uid $ uidNumber $ gidNumber ) )
modulepath /usr/lib/ldap
moduleload back_mdb
pidfile /run/slapd.pid
database mdb
suffix cn=campus
directory /root/ldap
"""
PERSON = "\ndn: uid={0},cn=campus\nobjectClass: posixAccount\nuid: {0}\nuidNumber: {1}\ngidNumber: 100\n"
SSSD = """
[sssd]
services = nss, ifp
domains = campus
[domain/campus]
id_provider = ldap
auth_provider = none
ldap_uri = ldap://127.0.0.1
ldap_search_base = cn=campus
"""
BUS = """<busconfig><listen>unix:path=/run/dbus/system_bus_socket</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""
REAL = ("/usr/sbin/slapd", "/usr/sbin/sssctl", "/usr/libexec/sssd/sssd_ifp", "/usr/bin/dbus-daemon")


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
        assert all(map(os.path.exists, REAL)), "slapd and SSSD are not installed"
        self.site = site = start_site(scheduler="slurm")  # For a network of its own.
        site.sh(
            "mkdir -p ldap /run/dbus /etc/sssd /var/log/sssd; cd /var/lib;"
            "mkdir -p sss/db sss/mc sss/pubconf sss/pipes/private"
        )
        people = PERSON.format("known", 5000) + PERSON.format("gc-ldap", site.info.uid_range[0])
        site.put("/root/slapd.conf", SLAPD)
        site.put("/root/bus.conf", BUS)
        site.put("/etc/sssd/sssd.conf", SSSD, 0o600)
        site.sh("slapadd -f slapd.conf", input=f"dn: cn=campus\nobjectClass: posixAccount\n{people}".encode())
        site.sh("dbus-daemon --config-file=/root/bus.conf --fork")
        site.sh("slapd -f /root/slapd.conf -h ldap://127.0.0.1; setsid sssd -i >sssd.log 2>&1 </dev/null &")
        self.await_online()

    def start(self):
        self.site.sh("slapd -f /root/slapd.conf -h ldap://127.0.0.1")
        self.await_online()

    def await_online(self):
        # SIGUSR2 has it try at once, and not after a minute.
        retry = "sssctl domain-list; pkill -USR2 -x sssd; sleep 0.5"
        until(lambda: self.site.succeeds(f"{retry}; sssctl domain-status -o campus | grep ': Online'"))

    STOP = "pkill -KILL -x slapd || :; while pgrep -x slapd >/dev/null; do sleep 0.05; done"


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
