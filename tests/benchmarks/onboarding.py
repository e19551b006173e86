"""Time from approving a person to `ready` on every one of nine lab sites, with a real broker and worker."""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from portal.server.serving.server import serving
from testbed.lab import Lab, SiteSpec, detect, site_names

GOAL_SECONDS = 5
PATIENCE_SECONDS = 600


def wait(server, condition, what):
    if not server.wait_for(condition, PATIENCE_SECONDS):
        sys.exit(f"Gave up waiting for {what}.")


def onboard(server, event, number, folder):
    from accounts.credentials import keyring
    from accounts.formats.certificates.subjects import subject_from_dn
    from accounts.formats.credentials.keys import read_keys
    from accounts.people import registrations
    from testbed.sites import downloads, readiness
    from tests.support import factories
    from tests.support.portal import stock_ssh

    person, key = factories.person(f"Newcomer {number}"), folder / f"id-{number}"
    registration = registrations.register(person, event)
    keyring.add_keys(person, read_keys(factories.ssh_key(key)).keys)
    keyring.add_subject(person, subject_from_dn(f"/O=Grid/CN=Newcomer {number}"))
    rest(server)
    count = event.sites.count()

    def is_ready():
        if person.site_accounts.filter(state="ready").count() < count:  # Cheap, since we share the CPUs.
            return False
        return all(
            (login.state, login.subject) == ("ready", "ready") for login in readiness.logins(person, event)
        )

    start = time.perf_counter()
    registrations.approve(registration, None)
    wait(server, is_ready, "the accounts")
    seconds = time.perf_counter() - start

    rows = readiness.logins(person, event)
    (folder / "known_hosts").write_text(downloads.known_hosts(rows))
    (folder / "config").write_text(downloads.ssh_config(rows, str(folder / "known_hosts")))
    for login in rows:
        done = stock_ssh("-F", folder / "config", login.site.name, "id -un", key=key)
        assert done.stdout.strip() == login.account, done.stderr
    return seconds


def rest(server):
    """Let the connections of the last change lapse, as they would between two approvals."""
    from testbed import ssh

    server.wait_for(lambda: False, ssh.KEEP_IDLE_SECONDS + 5)


def measure(folder, site_count, rounds):
    with serving(folder / "data", "127.0.0.1", 0) as server:
        server.migrate()
        from portal.demo import lab_sites
        from tests.support import factories

        server.start()
        lab, event = Lab(folder / "lab"), factories.event(uses_certificates=True)
        try:
            lab_sites.enrol_all(lab, lab.up([SiteSpec(name) for name in site_names(site_count)]), event)
            wait(server, lab_sites.have_answered, "the sites")
            times = [round(onboard(server, event, number, folder), 3) for number in range(rounds)]
        finally:
            lab.destroy()
        return {"sites": site_count, "rounds": times, "seconds": max(times)}
    sys.exit("Interrupted.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=9)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if detect().mode not in ("root", "rootless"):
        sys.exit(f"This benchmark needs separate lab sites. {detect().reason}")
    print(f"The slowest of {args.rounds} approvals. The goal is at most {GOAL_SECONDS} s.", flush=True)
    for variable in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL"):  # Never a real portal's.
        os.environ.pop(variable, None)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), args.sites, args.rounds)))


if __name__ == "__main__":
    main()
