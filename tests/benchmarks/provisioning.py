"""Provision 3 fresh lab sites with 30 people each by the portal, by Ansible, and by a bare useradd loop."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import django

from testbed.lab import Lab, SiteSpec, detect, site_names

SITES, PEOPLE, CROWD = 3, 30, 3000
GOALS = (
    "first_vs_ansible >= 10, unchanged_vs_ansible >= 100, first_vs_useradd <= 1.5, unchanged_3000_vs_30 <= 5"
)
PLAYBOOK = Path(__file__).with_name("ansible-baseline.yml")
GRID_MAPFILE = "/etc/grid-security/grid-mapfile"


def timed(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def in_parallel(action, items):
    with ThreadPoolExecutor(len(items)) as pool:
        list(pool.map(action, items))


def sh(lab, site, script):
    done = lab.run(site.name, ["sh", "-ec", script], timeout=1200)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def check(lab, sites, count, key_files=None):
    """No method gets a time without having done its work."""
    for site in sites:
        scripts = ["grep -c ^gc- /etc/passwd", "ls /home | grep -c ^gc-"]
        if key_files:
            scripts += [f"cat {key_files} | grep -c ^ssh-ed25519", f"grep -c ' gc-' {GRID_MAPFILE}"]
        assert sh(lab, site, "\n".join(scripts)).split() == [str(count)] * len(scripts), site.name


def approved_event(label, count):
    """People with a key and a subject each, as they stand after approval."""
    from accounts.models import CertificateSubject, Person, Registration, SshKey, Team
    from tests.support import factories

    event = factories.event(uses_certificates=True)
    event.sites.clear()  # A new event starts with the sites that are already there.
    stems = [f"{label}{number:04}" for number in range(count)]
    people = Person.objects.bulk_create(
        Person(email=f"{s}@example.org", name=s, account_stem=s) for s in stems
    )
    teams = Team.objects.bulk_create(Team(event=event, name=stem) for stem in stems)
    Registration.objects.bulk_create(
        Registration(event=event, person=person, team=team, state=Registration.State.APPROVED)
        for person, team in zip(people, teams, strict=True)
    )
    SshKey.objects.bulk_create(SshKey(person=p, line=factories.ssh_key(), fingerprint=p.name) for p in people)
    CertificateSubject.objects.bulk_create(
        CertificateSubject(person=p, dn=dn, dn_openssl1=dn, match_key=p.name, match_key_openssl1=p.name)
        for p in people
        for dn in [f"/O=Grid/CN=User {p.name}"]
    )
    return event


def enrol(lab, sites, event):
    from portal.demo import lab_sites

    for site in sites:
        lab_sites.enrol(lab, site, event)
        sh(lab, site, f"sed -i 's/^max_accounts =.*/max_accounts = {CROWD}/' /etc/gridchallenge/policy.ini")


def by_portal(event):
    """The worker's own task, a thread for each site as in the worker, from a new SSH connection."""
    from django.db import connection
    from django.utils import timezone

    from testbed import ssh
    from testbed.models import Provisioning, SiteAccount
    from testbed.tasks import reconcile

    def task(key):
        reconcile.run(key)
        connection.close()

    rows, now = Provisioning.objects.filter(site__events=event), timezone.now()
    rows.update(due_at=now)
    ssh.close_idle(0)
    seconds = timed(in_parallel, task, list(rows.values_list("pk", flat=True)))
    assert all(row.reconciled_at and row.reconciled_at > now for row in rows), [row.error for row in rows]
    accounts = SiteAccount.objects.filter(site__events=event)
    ready = accounts.filter(state="ready").count()
    assert ready == rows.count() * event.registrations.count(), (
        accounts.exclude(state="ready").values().first()
    )
    return seconds


def by_useradd(lab, sites):
    def loop(site):
        first = site.uid_range[0]
        sh(
            lab,
            site,
            f"for n in $(seq {PEOPLE}); do useradd -m -s /bin/bash -u $(({first} + n)) gc-u$n; done",
        )

    return timed(in_parallel, loop, sites)


def by_ansible(lab, sites, folder, program):
    """Return the seconds of a first run, and of one that changes nothing."""
    from tests.support import factories

    root_key, hosts = factories.ssh_key(folder / "id"), {}
    for site in sites:
        lab.put(site.name, "/etc/ssh/keys/root", f"{root_key}\n".encode())
        sh(lab, site, "mkdir -p /etc/grid-security")
        users = [
            {
                "name": f"gc-u{n}",
                "uid": site.uid_range[0] + n,
                "key": factories.ssh_key(),
                "dn": f"/O=Grid/CN={n}",
            }
            for n in range(PEOPLE)
        ]
        hosts[site.name] = {
            "ansible_host": site.host,
            "ansible_port": site.port,
            "ansible_python_interpreter": site.python,
            "users": users,
        }
    (folder / "hosts.json").write_text(json.dumps({"all": {"hosts": hosts}}))
    (folder / "known").write_text("".join(f"[{s.host}]:{s.port} {s.host_key}\n" for s in sites))
    options = f"-F /dev/null -o IdentitiesOnly=yes -o IdentityAgent=none -o UserKnownHostsFile={folder}/known"
    environment = os.environ | {
        "ANSIBLE_HOME": str(folder / "ansible"),
        "ANSIBLE_SSH_CONTROL_PATH_DIR": str(folder),
        "ANSIBLE_PIPELINING": "1",
        "ANSIBLE_SSH_ARGS": f"-o ControlMaster=auto -o ControlPersist=60s {options}",
        "LC_ALL": "C.UTF-8",
    }
    command = [program, "-i", "hosts.json", "-f", str(len(sites)), "-u", "root", "--private-key=id", PLAYBOOK]

    def play(changed):
        done = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr
        assert done.stdout.count(f"changed={changed} ") == len(sites), done.stdout[-2000:]

    return timed(play, 4), timed(play, 0)


def measure(lab, folder, ansible, rounds):
    sites = lab.up([SiteSpec(name) for name in site_names(3 * SITES + 2)])
    ours, bare, theirs, (small, large) = (sites[n : n + SITES] for n in range(0, len(sites), SITES))
    event = approved_event("u", PEOPLE)
    enrol(lab, ours, event)
    seconds = {"first": by_portal(event), "useradd": by_useradd(lab, bare)}
    seconds["unchanged"] = statistics.median(by_portal(event) for _ in range(rounds))
    check(lab, ours, PEOPLE, "/etc/ssh/keys/gc-*")
    check(lab, bare, PEOPLE)
    ratios = {"first_vs_useradd": seconds["first"] / seconds["useradd"]}
    if ansible:
        seconds["ansible_first"], seconds["ansible_unchanged"] = by_ansible(lab, theirs, folder, ansible)
        check(lab, theirs, PEOPLE, "/home/gc-*/.ssh/authorized_keys")
        ratios["first_vs_ansible"] = seconds["ansible_first"] / seconds["first"]
        ratios["unchanged_vs_ansible"] = seconds["ansible_unchanged"] / seconds["unchanged"]

    few, crowd = approved_event("f", PEOPLE), approved_event("c", CROWD)
    enrol(lab, [small], few)
    enrol(lab, [large], crowd)
    seconds["first_30"], seconds["first_3000"] = by_portal(few), by_portal(crowd)
    check(lab, [large], CROWD, "/etc/ssh/keys/gc-*")
    pairs = [(by_portal(few), by_portal(crowd)) for _ in range(rounds)]
    seconds["unchanged_30"], seconds["unchanged_3000"] = map(statistics.median, zip(*pairs, strict=True))
    ratios["unchanged_3000_vs_30"] = seconds["unchanged_3000"] / seconds["unchanged_30"]
    return {
        **{name: round(ratio, 2) for name, ratio in ratios.items()},
        "seconds": {name: round(value, 3) for name, value in seconds.items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="of the portal's runs that change nothing")
    parser.add_argument("--without-ansible", action="store_true", help="leave out the slow part, for tuning")
    args = parser.parse_args()
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
    ansible = None if args.without_ansible else shutil.which("ansible-playbook", path=path)
    if not (ansible or args.without_ansible):
        sys.exit("This benchmark needs ansible-core, from requirements-bench.txt.")
    if detect().mode not in ("root", "rootless"):
        sys.exit(f"This benchmark needs separate lab sites. {detect().reason}")
    print(f"This takes a few minutes. The goals are {GOALS}.", flush=True)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # Short, for ssh's control sockets.
        folder = Path(name)
        os.environ.update(GRIDCHALLENGE_DATA=str(folder / "data"), DJANGO_SETTINGS_MODULE="portal.settings")
        for variable in ("DATABASE_URL", "REDIS_URL"):  # Never a real portal's.
            os.environ.pop(variable, None)
        django.setup()
        from django.core.management import call_command

        import portal.celery  # noqa: F401

        call_command("migrate", verbosity=0)
        lab = Lab(folder / "lab")
        try:
            print(json.dumps(measure(lab, folder, ansible, args.rounds)))
        finally:
            lab.destroy()


if __name__ == "__main__":
    main()
