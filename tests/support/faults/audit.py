"""What has to hold once the faults have stopped."""

import contextlib
from collections import Counter, defaultdict
from pathlib import Path

from django.utils import timezone

from portal.contest.models import Submission
from portal.contest.rules import phases
from testbed.models import Job
from tests.support.sites import rig


class Verdicts:
    """Every verdict that each entry was ever seen to have."""

    def __init__(self):
        self.seen = defaultdict(set)

    def look(self):
        for number, *verdict in Submission.objects.exclude(verdict="").values_list(
            "pk", "verdict", "judged_at"
        ):
            self.seen[number].add(tuple(verdict))

    def lost(self, crowd):
        return [number for number in crowd.acknowledged if not self.seen[number]]

    def duplicated(self):
        copies = Counter(Submission.objects.values_list("sha256", "team"))
        return [key for key, count in copies.items() if count > 1] + [
            number for number, verdicts in self.seen.items() if len(verdicts) > 1
        ]

    def wrong(self, crowd):
        found = Submission.objects.filter(pk__in=crowd.acknowledged).exclude(verdict="")
        return [(e.pk, e.verdict, e.report["detail"]) for e in found if e.verdict != crowd.acknowledged[e.pk]]


def overcharged(crowd, quota):
    """Teams whose quota has gone down by anything but their acknowledged entries."""
    found = []
    for person in crowd.clients:
        team = person.registrations.get().team
        for problem in crowd.event.problems.all():
            sent = problem.submissions.filter(team=team, pk__in=crowd.acknowledged).count()
            if phases.window(problem, team, timezone.now()).left != quota - sent:
                found.append((team.name, problem.name))
    return found


def drifted(lab, crowd):
    """Sites whose key files don't hold exactly each person's last key."""
    found = []
    for site in crowd.event.sites.all():
        names = dict(site.accounts.values_list("person", "name"))
        wanted = {(names.get(person.pk), key.split()[1]) for person, key in crowd.keys.items()}
        lines = rig.root(lab, site.name, "cd /etc/ssh/keys; grep -Ho 'AAAA[^ ]*' gc* || true").splitlines()
        accounts = rig.root(lab, site.name, "grep -c ^gc /etc/passwd || true")
        if {tuple(line.split(":")) for line in lines} != wanted or int(accounts) != len(wanted):
            found.append(site.name)
    return found


def processes_of(portal):
    """Also those whose parent was killed. They inherit a variable that nothing else has."""
    mark, found = f"XDG_CONFIG_HOME={portal.env['XDG_CONFIG_HOME']}".encode(), []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (process / "environ").read_bytes().split(b"\0"):
                found.append((process / "cmdline").read_text().replace("\0", " "))
    return found


def orphaned(lab):
    """Jobs, their folders and the judge's processes that are still there."""
    found = [str(job) for job in Job.objects.filter(state__in=Job.UNFINISHED)]
    # The portal's own visits come and go, so only what belongs to a job is counted.
    processes = "ps -ww -u judge -o args= | grep -E 'job\\.sh|\\.pyz|bwrap|watchdog' || true"
    for site in lab.sites():
        queue = "squeue --noheader" if site.scheduler == "slurm" else ""
        found += rig.root(lab, site.name, f"ls /work/judge/runs 2>/dev/null || true; {queue}").splitlines()
        for node in {site.name, *site.nodes}:
            found += rig.root(
                lab, site.name, processes, node=None if node == site.name else node
            ).splitlines()
    return found
