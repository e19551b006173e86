"""Entries with chosen times: jobs are ended by hand, with results in the runner's format."""

import io
import itertools
from datetime import timedelta

from django.urls import reverse
from django.utils import timezone

from accounts.core import work
from portal.contest import tasks
from portal.contest.judging import runoffs, submissions
from portal.contest.models import Judging, Phase, RejudgedEntry, Runoff, RunoffPiece
from portal.contest.organising import problems
from portal.contest.rules import schedule
from testbed.models import Site, SiteClosure
from testbed.sites import editing
from tests.support import factories
from tests.support.sites import rig

INTRUDER = "account gcmallory used 0.40 s of CPU"
TASKS = {
    Judging: tasks.judge,
    RejudgedEntry: tasks.rejudge,
    Runoff: tasks.run_off,
    RunoffPiece: tasks.measure_piece,
}
_numbers = itertools.count()


def hours(count):
    return timezone.now() + timedelta(hours=count)


def result(job, outcomes, further=None):
    """`outcomes` gives each entry's number a time, a time for each round, or a failing verdict.

    For a problem with cases, it may give a dictionary that has one of those for each case. A list is
    repeated in a final's further rounds, unless `further` has other outcomes for those.
    """
    before = job.spec.get("rounds_before", 0)
    if further and before >= job.spec["problem"]["rounds"]["final"]:
        outcomes = outcomes | further
    seeds, problem = job.spec["seeds"], job.spec.get("problem", {})
    cases = {case["name"]: case["data"] for case in problem.get("case", [])} or {"": ""}
    answered = {one["name"] for one in problem.get("data", []) if one["answer"]}

    def of_case(name, outcome):
        made = rounds(outcome) if not isinstance(outcome, str) else [rounds(0.1)[0] | {"verdict": outcome}]
        return [one | {"case": name} for one in made] if name else made

    def rounds(times):
        times = itertools.islice(
            itertools.cycle(times if isinstance(times, list) else [times]), before, before + len(seeds)
        )
        return [
            {
                "round": before + index + 1,
                "seed": seed,
                "input_sha256": seed[::-1] * 2,
                "verdict": "accepted",
                "seconds": time,
                "cpu_seconds": time,
                "peak_memory_kb": 9000,
                "memory_method": "sampling",
                "remeasured": int(index == 1),
                "disturbed": INTRUDER * (index == 1),
                "clean": True,
                "discarded_seconds": [2 * time] * (index == 1),
            }
            for index, (seed, time) in enumerate(zip(seeds, times, strict=True))
        ]

    def entry(outcome):
        each = outcome if isinstance(outcome, dict) else dict.fromkeys(cases, outcome)
        verdict = next((one for one in each.values() if isinstance(one, str)), "accepted")
        gate = outcome if isinstance(outcome, str) else "accepted"
        timed = [one for name in cases for one in of_case(name, each[name])]
        return {
            "verdict": verdict,
            "detail": "" if verdict == "accepted" else "It failed.",
            "build": {"command": "gcc solve.c", "compiler": "gcc 12.2.0", "log": "", "seconds": 0.1},
            "gates": [{"kind": "empty", "verdict": gate}],
            "rounds": timed if gate == "accepted" else [],
        }

    return {
        "status": "done",
        "node": "node7",
        "cpu": "Some CPU",
        "cpus": 2,
        "isolation": "sandbox",
        "reference": {
            "rounds": [one for name in cases if cases[name] not in answered for one in of_case(name, 0.2)],
            "yardstick": {name: [0.2] for name in cases if job.spec.get("yardstick_seed")},
        },
        "entries": {each["label"]: entry(outcomes[int(each["label"])]) for each in job.spec["entries"]},
    }


class Contest:
    def __init__(self, event, organiser, package=None):
        if package:
            event.problems.all().delete()
            problems.add(event, package, organiser)
        self.event, self.organiser, self.problem = event, organiser, event.problems.get()
        self.problem.site = self.site("alpha")
        self.problem.save()

    def site(self, name):
        site = Site(name=name, host="127.0.0.1", agent_user="root")  # With no host key it is never contacted.
        editing.save(site, None)
        site.events.add(self.event)
        return site

    def url(self, name, *arguments):
        return reverse(name, args=[self.event.slug, *arguments])

    def person(self, name):
        return factories.participant(self.event, name)

    def team(self, person):
        return self.event.registrations.get(person=person).team

    def schedule(self, *, visibility="public", freezes_at=None, quota=None, daily_quota=None, **spans):
        wanted = [
            Phase(
                kind=kind, opens_at=hours(start), closes_at=hours(end), quota=quota, daily_quota=daily_quota
            )
            for kind, (start, end) in spans.items()
        ]
        rules = {"visibility": visibility, "freezes_at": freezes_at, "daily_quota": daily_quota}
        schedule.configure(self.event, wanted, **rules, actor=self.organiser)

    def send(self, person, content=None, name="solve.c"):
        content = content or f"int main(void) {{ return {next(_numbers)}; }}".encode()
        return submissions.receive(person, self.problem, name, io.BytesIO(content)).submission

    def step(self, row):
        rows = type(row).objects.filter(pk=row.pk)
        work.schedule_now(rows)
        TASKS[type(row)](row.pk)
        if isinstance(row, Runoff):
            for piece in row.pieces.exclude(due_at=None):
                self.step(piece)
        return rows.first()

    def end(self, row, outcomes=None, further=None, **job_fields):
        """A runoff's jobs all end in this way, until it is over. With `job_fields`, only its first does."""
        row = self.step(row)
        if SiteClosure.objects.filter(confirmed_at=None).update(confirmed_at=timezone.now()):
            row = self.step(row)  # The agent would have confirmed it.
        if isinstance(row, Runoff):
            while row.state == "running" and not row.held:
                piece = row.pieces.filter(findings__isnull=True, held=False).first()
                if piece and self.step(piece):
                    self.end(piece, outcomes, further, **job_fields)
                row = self.step(row)
                if job_fields:
                    break
            return row
        self.finish(row.run, outcomes, further, **job_fields)
        return self.step(row)

    def finish(self, run, outcomes, further=None, **job_fields):
        rig.end_job(run.leader, **job_fields or {"result": result(run.leader, outcomes, further)})

    def enter(self, person, outcome, **upload):
        entry = self.send(person, **upload)
        self.end(entry.judging, {entry.pk: outcome})
        entry.refresh_from_db()
        return entry

    def measure(self, stage, outcomes, further=None, **options):
        runoff = runoffs.start(self.problem, stage, self.organiser, **options)
        by_number = ({entry.pk: one for entry, one in each.items()} for each in (outcomes, further or {}))
        return self.end(runoff, *by_number)
