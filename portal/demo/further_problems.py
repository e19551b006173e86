"""Does for `demo --problems` what an organiser would: adds bundled problems, then opens the validated."""

import sys
from collections.abc import Sequence

from accounts.errors import Refused
from accounts.models import Event
from portal.contest.formats.problems import packages
from portal.contest.judging import validating
from portal.contest.models import Problem, Validation
from portal.contest.organising import problems, site_choice
from portal.demo import sample_event

GRID_PROBLEM = "objects-grid"


def offer_grid_problem(event: Event) -> None:
    """It is open at once and has no samples, which would keep a newcomer's first entry waiting."""
    _offer_pool(problems.add(event, packages.bundled()[GRID_PROBLEM], sample_event.organiser()))


def add(names: Sequence[str], event: Event) -> list[str]:
    """Start to validate those that aren't open yet. Return the names to wait for."""
    added = []
    for name in names:
        try:
            if not event.problems.filter(name=name, is_open=True).exists():
                _offer_pool(
                    problems.upload(event, packages.bundled()[name], sample_event.organiser()).problem
                )
                print(f"Added {name}. It opens when a site has validated it.", flush=True)
            added.append(name)
        except Refused as refusal:
            print(f"{name} wasn't added: {refusal}", file=sys.stderr)
    return added


def open_validated(names: Sequence[str], *, samples: bool) -> list[str]:
    """Open each problem whose validation has ended, or say why not. Return the names still to wait for."""
    waiting = []
    for problem in sample_event.event().problems.filter(name__in=names):
        validation = Validation.objects.filter(version__problem=problem).first()
        if validation and validation.is_running and not problem.is_open:
            waiting.append(problem.name)
            continue
        try:
            _open(problem, samples=samples)
        except Refused as refusal:
            cause = validating.note(validation) if validation and validation.held else ""
            print(f"{problem.name}: {refusal} {cause}".strip(), file=sys.stderr)
    return waiting


def _offer_pool(problem: Problem) -> None:
    """Every node of every site, unless the problem has no pool or the organiser has set it."""
    sites = list(problem.event.sites.contactable().order_by("name"))
    if sites and problem.package.manifest.shape.pool and not problem.placements.exists():
        site_choice.choose(
            problem, sites, sample_event.organiser(), nodes=[len(site.node_names) or 1 for site in sites]
        )


def _open(problem: Problem, *, samples: bool) -> None:
    problems.open_(problem, sample_event.organiser())
    if samples:
        sample_event.enter_samples(problem)
    print(f"{problem.name} is open.", flush=True)
