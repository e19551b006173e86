"""A teardown calls an account gone only if nothing of it is left, on any machine."""

import pytest

from tests.support.sites.agent import account
from tests.support.waiting import until

pytestmark = pytest.mark.slow

LITTER = """
mkdir /tmp/$USER; touch /tmp/$USER/a "/var/tmp/$USER
b" /dev/shm/$USER /run/lock/$USER; ln -s /srv/kept /tmp/$USER/link; ipcmk -M 100 -Q -S 1
"""


def owned(site, uid, **options):
    places = "/home /srv /tmp /var /dev/shm /run/lock"
    return site.sh(f"find {places} -uid {uid}; cat /proc/sysvipc/* | grep -w {uid} || true", **options)


def remains(reply):
    return [(item["account"], item["what"], item["detail"]) for item in reply["remains"]]


def test_a_moved_home_is_deleted_apart_from_other_peoples_files(site):
    names = ["gc-a", "gc-b", "gc-c", "gc-d"]
    uid = site.apply(*map(account, names))["accounts"]["gc-a"]["uid"]
    site.sh("usermod -d /srv/a1 -m gc-a")
    site.apply(*map(account, names))
    site.sh(
        "cp -a /srv/a1 /srv/a2; usermod -d /srv/a2 gc-a; "  # Neither the agent's last look nor its record.
        "usermod -d /srv/b -m gc-b; touch /srv/b/roots; "
        "mkdir /srv/data; touch /srv/data/roots; usermod -d /srv/data gc-c; "
        "mv /home/gc-d /home/old-d"
    )
    reply = site.teardown(*names)
    assert reply["gone"] == ["gc-a", "gc-c"]
    assert remains(reply) == [("gc-b", "home", "/srv/b"), ("gc-d", "home", "/home/old-d")]
    assert owned(site, uid) == ""
    assert site.sh("find /srv -type f | sort").split() == ["/srv/b/roots", "/srv/data/roots"]
    site.sh("rm -r /srv/b/roots /home/old-d")
    assert site.teardown(*names)["gone"] == names


def test_nodes_are_cleared_or_named_and_a_removed_key_leaves_jobs_running(start_site):
    site = start_site(scheduler="slurm")
    site.install()
    (node,) = site.info.nodes
    names = ["gc-a", "gc-b", "gc-c", "gc-d"]
    uids = {name: one["uid"] for name, one in site.apply(*map(account, names))["accounts"].items()}

    site.sh("sbatch --wrap 'sleep 601'", user="gc-a")
    site.sh("setsid sleep 602 >/dev/null 2>&1 &", user="gc-a", node=node)
    until(lambda: site.succeeds("pgrep -xf 'sleep 601'", node=node))
    site.apply(account("gc-a", keys=[]), *map(account, names[1:]))
    assert site.sh("pgrep -u gc-a -ax sleep -r R,S,D | cut -d' ' -f2-", node=node) == "sleep 601"

    for place in (None, node):
        site.sh("mkdir /srv/kept; install -o gc-a /dev/null /srv/kept/theirs", node=place)
        site.sh(
            "install -D /dev/null /var/spool/cron/gc-a; install -o gc-a /dev/null /var/mail/gc-a", node=place
        )
        for name in names:
            site.sh(LITTER, user=name, node=place)
    site.sh("touch /tmp/gc-b/roots", node=node)
    reply = site.teardown("gc-a", "gc-b")
    assert (reply["gone"], remains(reply)) == (["gc-a"], [("gc-b", "files", f"On {node}: /tmp/gc-b")])
    for place in (None, node):
        assert owned(site, uids["gc-a"], node=place) == "/srv/kept/theirs"  # No link was followed.
        assert site.succeeds("test ! -e /var/spool/cron/gc-a; test -e /tmp/gc-c/a", node=place)

    site.sh("lab-service sshd stop", node=node)
    ((_, what, detail),) = remains(site.teardown("gc-c"))
    assert (what, f"files could not be checked on {node}" in detail) == ("unverified", True)
    site.sh("lab-service sshd start", node=node)
    assert site.teardown("gc-c")["gone"] == ["gc-c"]
    assert owned(site, uids["gc-c"], node=node) == ""

    site.sh("cp -a /etc /var/etc; mount --bind /var/etc /etc; sed -i s/^gc-d:/prof:/ /etc/passwd", node=node)
    assert [what for _, what, _ in remains(site.teardown("gc-d"))] == ["unverified"]
    assert site.succeeds("test -e /tmp/gc-d/a", node=node)
