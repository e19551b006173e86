"""How much a roster, an approval and an announcement for 2,000 people each delay urgent work.

A real portal with one lab site takes each through its API. All figures but the `seconds` are ratios.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

from portal.server.serving.server import serving
from testbed.lab import Lab, SiteSpec, detect, site_names
from tests.benchmarks.onboarding import wait


class Urgent:
    """What must not wait: a write, a key change that reaches a site, and its owner's mail."""

    def __init__(self, server, event):
        from tests.support import factories

        self.server, self.person = server, factories.participant(event, key=factories.ssh_key())
        wait(server, self.person.site_accounts.filter(state="ready").exists, "the account")

    def write(self):
        start = time.perf_counter()
        self.person.save(update_fields=["last_login"])
        return time.perf_counter() - start

    def change_key(self):
        """The seconds until the site has it, and until the mail about it has left."""
        from accounts.credentials import keyring
        from accounts.formats.credentials.keys import read_keys
        from accounts.models import OutgoingMail
        from tests.support import factories

        before, keys = self.person.site_accounts.get().answered_digest, read_keys(factories.ssh_key()).keys
        pending = {
            "key": self.person.site_accounts.filter(answered_digest=before),
            "mail": OutgoingMail.objects.filter(subject__endswith="Your credentials changed"),
        }
        start, seconds = time.perf_counter(), {}
        keyring.add_keys(self.person, keys, replace=True)

        def is_done():
            for name, rows in pending.items():
                if name not in seconds and not rows.exists():
                    seconds[name] = time.perf_counter() - start
            return len(seconds) == len(pending)

        wait(self.server, is_done, "the key change")
        return seconds


def beside(urgent, send):
    from accounts.models import OutgoingMail

    with ThreadPoolExecutor(1) as pool:
        start, sending, waits = time.perf_counter(), pool.submit(send), [0]
        while not sending.done():
            waits.append(urgent.write())
            time.sleep(0.05)
        seconds = {"request": time.perf_counter() - start, "write": max(waits)}
        sending.result().raise_for_status()
    seconds |= urgent.change_key()
    wait(urgent.server, lambda: not OutgoingMail.objects.exists(), "the mail")
    return seconds | {"all_mail": time.perf_counter() - start}


def waiting_crowd(event, count):
    from accounts.models import Person, Registration, Team

    names = [f"Waiting Person{number}" for number in range(count)]
    people = Person.objects.bulk_create(
        Person(name=name, email=f"waiting{number}@example.org") for number, name in enumerate(names)
    )
    teams = Team.objects.bulk_create(Team(event=event, name=name) for name in names)
    rows = Registration.objects.bulk_create(
        Registration(event=event, person=person, team=team)
        for person, team in zip(people, teams, strict=True)
    )
    return [row.pk for row in rows]


def measure(folder, count, with_accounts):
    with serving(folder / "data", "127.0.0.1", 0) as server:
        server.migrate()
        from accounts.people import tokens
        from portal.demo import lab_sites
        from tests.support import factories

        server.start()
        server.wait_until_answering()
        lab, event, siteless = Lab(folder / "lab"), factories.event(), factories.event()
        crowded = event if with_accounts else siteless
        headers = {"Authorization": f"Bearer {tokens.create(factories.person(organiser=True), 'bench')}"}

        def post(route, **body):
            url = f"{server.url}/api/v1/{route}?event={crowded.slug}"
            return lambda: requests.post(url, headers=headers, timeout=600, **body)

        roster = "name,email\n" + "".join(f"Listed Person,listed{n}@example.org\n" for n in range(count))
        decision = {"decision": "approve", "registrations": waiting_crowd(crowded, count)}
        kinds = {
            "roster": post("roster", files={"file": ("roster.csv", roster)}),
            "approval": post("registrations/decisions", json=decision),
            "announcement": post("announcements", json={"title": "News", "text": "Hello.", "mailed": True}),
        }
        try:
            lab_sites.enrol_all(lab, lab.up([SiteSpec(name) for name in site_names(1)]), event)
            siteless.sites.clear()
            wait(server, lab_sites.have_answered, "the site")
            urgent = Urgent(server, event)
            quiet = statistics.median(urgent.change_key()["key"] for _ in range(5))
            seconds = {name: beside(urgent, send) for name, send in kinds.items()}
        finally:
            lab.destroy()
        return {
            "people": count,
            **{
                f"{what}_vs_quiet_key_change": round(max(one[what] for one in seconds.values()) / quiet, 1)
                for what in ("write", "key", "mail")
            },
            "quiet_key_change_seconds": round(quiet, 2),
            "seconds": {name: {k: round(v, 2) for k, v in one.items()} for name, one in seconds.items()},
        }
    sys.exit("Interrupted.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=2000)
    parser.add_argument("--accounts", action="store_true", help="the approved get accounts on the site too")
    args = parser.parse_args()
    if detect().mode not in ("root", "rootless"):
        sys.exit(f"This benchmark needs separate lab sites. {detect().reason}")
    for variable in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL"):  # Never a real portal's.
        os.environ.pop(variable, None)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), args.people, args.accounts)))


if __name__ == "__main__":
    main()
