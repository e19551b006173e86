"""A second event, whose entries run across two private sites, and whose final is measured again and again."""

import io
from collections import defaultdict

from portal.contest.formats.entry_shapes import Wish
from portal.contest.judging import first_verdict, runoffs, submissions
from portal.contest.models import Runoff, RunoffPiece
from portal.contest.organising import problems, site_choice
from portal.demo import lab_sites
from testbed.models import Route
from tests.support import factories, small_problem, smaller_packages

# A final has at least one job for each shape. The first two are relayed through both front ends.
SHAPES = ("gamma,delta", "delta,gamma", "gamma")


class Finals:
    def __init__(self, lab, organiser):
        self.event, self.organiser = factories.event(slug="grid"), organiser
        sites = [lab_sites.enrol(lab, site, self.event, judge_only=True) for site in lab.sites() if site.wan]
        self.event.sites.set(sites)
        package = small_problem.bundled()["objects-grid"]
        package = smaller_packages.edited(package, "problem.toml", "final = 3", "final = 3\nfurther = 3")
        self.problem = problems.add(self.event, package, organiser)
        site_choice.choose(self.problem, sites, organiser)
        source = self.problem.package.samples()["tuned.c"]
        for number, shape in enumerate(SHAPES):
            person = factories.participant(self.event, f"Grid team {number}")
            submissions.receive(person, self.problem, "tuned.c", io.BytesIO(source), wish=Wish(sites=shape))
        self.released, self.results = 0, defaultdict(set)  # Every result that each piece was seen to have.

    def step(self, *, goes_on=True):
        """Do what the organiser would. Returns whether nothing is left to wait for."""
        self.released += first_verdict.retry(self.event, self.organiser)
        for key, run, findings in RunoffPiece.objects.values_list("pk", "run", "findings"):
            if findings:
                self.results[key].add((run, repr(findings)))
        if running := self.problem.runoffs.filter(state=Runoff.State.RUNNING).first():
            if held := running.pieces.filter(held=True).count():
                self.released += held
                runoffs.retry(running, self.organiser)
            return False
        if self.problem.submissions.filter(verdict="").exists():
            return False
        if goes_on or not self.problem.runoffs.exists():
            self.problem.refresh_from_db()
            runoffs.start(self.problem, "final", self.organiser)
            return False
        return True

    def wrong(self):
        """Entries that aren't accepted, and finals in which an entry lacks a round or had other inputs."""
        found = list(self.problem.submissions.exclude(verdict="accepted"))
        for runoff in self.problem.runoffs.all():
            seeds = [runoff.seed(index) for index in range(runoff.rounds)]
            for entry in runoff.entries.all():
                rounds = (entry.first_report or entry.report).get("rounds", [])
                if entry.verdict != "accepted" or [one["seed"] for one in rounds] != seeds:
                    found.append(entry)
        return found

    def redone(self):
        """Pieces that were measured again after they had succeeded."""
        return [key for key, results in self.results.items() if len(results) > 1]

    def figures(self):
        pieces = RunoffPiece.objects.all()
        assert [sorted(route.via) for route in Route.objects.all()] == [["delta", "gamma"]]
        return {
            "finals": self.problem.runoffs.count(),
            "final_jobs": pieces.count(),
            "final_jobs_repeated": pieces.exclude(fault_kind="").count(),
        }
