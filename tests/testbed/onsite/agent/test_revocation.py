"""Suspension and teardown."""

import subprocess

import pytest

from tests.support.sites.agent import GRID_MAPFILE, RECORD, account, actions, states
from tests.support.waiting import until

pytestmark = pytest.mark.slow

RESPAWNING = "setsid sh -c 'trap \"\" TERM HUP; while :; do (sleep 600 &); sleep 0.1; done' >/dev/null 2>&1 &"


@pytest.mark.parametrize("kind", ["site", "home_keys_site"])
def test_suspension_closes_every_way_in_and_keeps_the_home(kind, request):
    site = request.getfixturevalue(kind)
    spare = site.new_client("spare")
    site.apply(site.ada(), account("gc-b"))
    site.sh(
        f"mkdir -p .ssh; echo '{spare.public_key}' >> .ssh/authorized_keys; echo mine > work", user="gc-ada"
    )
    assert site.can_log_in(client=spare)
    for user in ("gc-ada", "gc-b"):
        site.sh(RESPAWNING, user=user)
    argv = [*site.ssh_argv(site.person, "gc-ada"), "echo in; cat"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as connection:
        assert connection.stdout.readline() == b"in\n"
        reply = site.apply(site.ada("suspended"), account("gc-b"))
        assert connection.wait(240) == 255

    assert states(reply) == {"gc-ada": "suspended", "gc-b": "ready"}
    assert actions(reply) == ["suspend_account", "set_keys", "remove_subject", "end_processes"]
    assert reply["accounts"]["gc-ada"]["unverified"] == []
    assert not site.succeeds("pgrep -u gc-ada -r R,S,D,T")
    assert site.succeeds("pgrep -u gc-b")
    assert b"gc-ada" not in site.read(GRID_MAPFILE)
    assert not site.can_log_in()
    assert site.apply(site.ada("suspended"), account("gc-b"))["changes"] == []
    site.sh(f"echo '{spare.public_key}' > .ssh/authorized_keys", user="gc-ada")
    assert not site.can_log_in(client=spare)  # Expiry alone holds.
    site.apply(site.ada("suspended"))

    site.apply(site.ada())
    assert site.person.ssh(site.info, "gc-ada", "cat work").stdout == "mine\n"
    assert not site.can_log_in(client=spare)


@pytest.mark.parametrize("kind", ["site", "home_keys_site"])
@pytest.mark.parametrize("folder", [".", ".ssh"])
def test_suspension_finds_keys_in_a_folder_that_its_owner_has_closed(kind, folder, request):
    site = request.getfixturevalue(kind)
    site.apply(site.ada())
    site.sh(f"mkdir -p .ssh; echo mine >> .ssh/authorized_keys; chmod 000 {folder}", user="gc-ada")
    assert states(site.apply(site.ada("suspended"))) == {"gc-ada": "suspended"}
    assert not site.succeeds("test -e /home/gc-ada/.ssh/authorized_keys")
    assert site.apply(site.ada("suspended"))["changes"] == []


def test_a_process_that_appears_later_is_ended_without_spoiling_an_approved_plan(site):
    site.apply(site.ada())
    site.apply(site.ada("suspended"))
    digest = site.plan(site.ada("suspended"))["plan_digest"]
    site.sh(RESPAWNING, user="gc-ada")
    assert actions(site.apply(site.ada("suspended"), expect_plan=digest), drift=True) == ["end_processes"]
    assert not site.succeeds("pgrep -u gc-ada -r R,S,D,T")


def test_a_full_disk_under_the_record_does_not_prevent_a_suspension(site):
    site.apply(site.ada())
    folder = RECORD.rpartition("/")[0]
    site.sh(
        f"cp {RECORD} /root; mount -t tmpfs -o size=16k,mode=700 full {folder}; cp /root/record.json {folder}"
    )
    assert not site.succeeds(f"cat /dev/zero > {folder}/filler")
    wish = site.ada("suspended"), account("gc-new")
    site.advance(wish)
    assert "No space left" in site.refusal("apply", accounts=wish)["message"]
    assert not site.can_log_in()
    assert not site.succeeds("id gc-new")
    site.sh(f"rm {folder}/filler")
    assert states(site.apply(*wish)) == {"gc-ada": "suspended", "gc-new": "ready"}


def test_teardown_removes_everything_of_the_named_accounts(site):
    uid = site.apply(site.ada(), account("gc-b"))["accounts"]["gc-ada"]["uid"]
    site.sh(
        "mkdir -p a/b /tmp/x; touch /tmp/x/y /dev/shm/z; chmod 0 a/b a /tmp/x; " + RESPAWNING, user="gc-ada"
    )
    site.sh("touch /tmp/other", user="gc-b")
    site.sh("usermod -aG judges gc-ada; install -D -o gc-ada /dev/null /var/spool/cron/crontabs/gc-ada")
    for _ in range(2):
        reply = site.teardown("gc-ada", "gc-never")
        assert (reply["gone"], reply["remains"]) == (["gc-ada", "gc-never"], [])
    assert site.sh(f"find /etc /home /tmp /var/spool /dev/shm -uid {uid}") == ""
    assert not site.succeeds("grep -q gc-ada /etc/passwd /etc/shadow /etc/group /etc/gshadow " + GRID_MAPFILE)
    assert site.succeeds("pwck -qr; grpck -r; id gc-b; test -e /tmp/other; id judge | grep judges")
    reply = site.apply(site.ada("suspended"), account("gc-b"))
    assert (reply["changes"], reply["unlisted"], states(reply)["gc-ada"]) == ([], [], "suspended")


def test_teardown_reports_what_it_could_not_remove(site):
    site.apply(site.ada(), account("gc-b"))
    site.sh("mkdir /home/gc-ada/data; mount -t tmpfs data /home/gc-ada/data; touch /home/gc-ada/data/shared")
    site.sh("mkdir -m 777 /tmp/box", user="gc-b")
    site.sh("touch /tmp/box/judges", user="judge")
    reply = site.teardown("gc-ada", "gc-b")
    assert reply["gone"] == []
    assert {(item["account"], item["what"]) for item in reply["remains"]} == {
        *(("gc-ada", what) for what in ("account", "error", "home")),
        ("gc-b", "files"),
    }
    assert not site.can_log_in()
    site.sh("rm /home/gc-ada/data/shared /tmp/box/judges; umount /home/gc-ada/data")
    assert site.teardown("gc-ada", "gc-b")["gone"] == ["gc-ada", "gc-b"]


def test_a_real_gatekeeper_follows_approval_and_suspension(start_site):
    site = start_site(gatekeeper=True)
    site.install()
    credential = site.lab.authority().issue('Ada "A+L" Løvelace/1')

    def globus(*argv):
        return site.lab.run_with_proxy(site.name, credential, argv)

    ping = "globusrun", "-a", "-r", site.info.gatekeeper
    job = "globus-job-run", site.info.gatekeeper, "/usr/bin/id", "-un"
    assert globus(*ping).returncode != 0
    site.apply(site.ada(subjects=[credential.subject]))
    assert globus(*ping).returncode == 0
    assert globus(*job).stdout == b"gc-ada\n"
    until(lambda: site.succeeds("pgrep -u gc-ada globus-job"))
    site.apply(site.ada("suspended"))
    assert globus(*ping).returncode != 0
    assert globus(*job).stdout != b"gc-ada\n"
    assert not site.succeeds("pgrep -u gc-ada -r R,S,D,T")
