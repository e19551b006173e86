"""An event whose problems have points and deadlines. Verdicts are written straight to the database."""

import itertools
from datetime import timedelta
from decimal import Decimal

from django.urls import reverse
from django.utils import timezone

from portal.contest.boards import standing
from portal.contest.formats.points import Scheme
from portal.contest.judging import measuring
from portal.contest.models import (
    BoardRules,
    Criterion,
    Extension,
    JuryScore,
    Mark,
    PointsScheme,
    Problem,
    Submission,
    storage,
)
from portal.contest.models.reports import Report, ReportRules
from portal.contest.rules.visibility import Audience
from tests.support import factories, large_event

RIGHT = {"form": "right", "points": 2}
STEPS = {"form": "thresholds", "steps": [{"at": 4, "points": 4}, {"at": 2, "points": 8}]}
TO_BEST = {"form": "proportional", "to": "best", "points": 10}
_numbers = itertools.count(1)


class Course:
    """Times are given in days from now."""

    def __init__(self, event, organiser):
        self.event, self.organiser, self.now = event, organiser, timezone.now()
        event.starts_at, event.ends_at = self.day(-100), self.day(100)
        event.save()
        self.package = event.problems.get()
        Problem.objects.filter(pk=self.package.pk).update(is_open=False)

    def day(self, number):
        return self.now + timedelta(days=number)

    def url(self, name, *arguments):
        return reverse(name, args=[self.event.slug, *arguments])

    def person(self, name):
        return factories.participant(self.event, name)

    def team(self, person):
        return self.event.registrations.get(person=person).team

    def problem(self, name, *rules, due=None, late=None, **fields):
        dates = {"due_at": due and self.day(due), "late_until": late and self.day(late)}
        fields = {"title": name.title(), "is_open": True, "package_file": self.package.package_file} | fields
        problem = self.event.problems.create(name=name, **dates, **fields)
        problem.versions.create(number=1, package_file=problem.package_file, needs_validation=False)
        if rules:
            self.give_points(problem, *rules)
        return problem

    def give_points(self, problem, *rules):
        stored = Scheme.read({"rules": rules}).stored()
        PointsScheme.objects.update_or_create(problem=problem, defaults={"stored": stored})

    def rules(self, **fields):
        BoardRules.objects.update_or_create(event=self.event, defaults=fields)

    def extend(self, person, problem, until):
        return Extension.objects.create(team=self.team(person), problem=problem, closes_at=self.day(until))

    def enter(self, person, problem, seconds, day=-50, content=None, name="solve.c"):
        """`seconds` may be a failing verdict, or empty for an entry that waits. The reference takes 2 s."""
        number, report = next(_numbers), large_event.REPORT | {"problem_hash": problem.package.digest}
        if isinstance(seconds, str):
            report |= {"verdict": seconds, "rounds": []}
        else:
            report |= {
                part: [one | {"seconds": time} for one in report[part]]
                for part, time in (("rounds", seconds), ("reference", 2.0))
            }
        result = measuring.result_fields(report | {"scoring": None}) if seconds else {}
        return Submission.objects.create(
            problem=problem,
            team=self.team(person),
            person=person,
            received_at=self.day(day),
            file_name=name,
            sha256=storage.store(content or b"int main(void) { return %d; }" % number),
            language="C" if name.endswith(".c") else "",
            **result,
        )

    def ask_for_report(self, problem, worth, *, released=True):
        ReportRules.objects.create(
            problem=problem, points=Decimal(worth), released_at=self.now if released else None
        )
        Criterion.objects.create(event=self.event, problem=problem, name="Clarity", weight=1)

    def report(self, person, problem, mark, day=-50):
        """`mark` is out of 10, or None."""
        report = Report.objects.create(problem=problem, team=self.team(person), received_at=self.day(day))
        if mark is not None:
            score = JuryScore.objects.create(
                report=report, juror=self.organiser, entry_version=report.received_at
            )
            Mark.objects.create(score=score, criterion=Criterion.objects.get(problem=problem), points=mark)
        ReportRules.objects.get(problem=problem).save()

    def standing(self, reader=None):
        return standing.of(Audience.of(reader, self.event))

    def totals(self, reader=None):
        return [(row.rank, row.name, float(row.total)) for row in self.standing(reader).rows]
