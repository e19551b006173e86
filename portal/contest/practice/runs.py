"""Starting and cancelling practice runs, within a team's quota."""

import dataclasses
from datetime import datetime, timedelta
from typing import BinaryIO

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Event, Person, Team
from portal.contest.formats.problems.packages import Package
from portal.contest.judging import data_copies
from portal.contest.models import Problem, storage
from portal.contest.models.practice import PracticeRules, PracticeRun
from portal.contest.practice import jobs, requests
from portal.contest.practice.requests import Request
from portal.contest.rules import allowances, entrants
from portal.contest.rules.phases import format_time
from portal.contest.rules.visibility import Audience
from testbed.bookings import admission
from testbed.jobs import deferrals, support
from testbed.jobs.runs import of_peers
from testbed.models import Site
from testbed.schedulers.shapes import Shape

QUOTA_PERIOD = timedelta(hours=24)
USUAL_MEMORY_MB = 1024
LEAST_MEMORY_MB = 16
LONG_FIELDS = ("build_log", "checker_message", "profile")  # Which lists of runs don't need.
SANITIZER_MEMORY_FACTOR = 8  # A sanitizer keeps records of every byte that the program uses.


@dataclasses.dataclass(frozen=True)
class Allowance:
    rules: PracticeRules
    left: int
    unfinished: int
    next_at: datetime | None  # When the quota next allows a run, if none is left.

    @property
    def why_cannot_start(self) -> str:
        rules = self.rules
        if not rules.daily_quota:
            return "The organiser has turned practice runs off."
        if self.next_at:
            return (
                f"Your team has used its quota of practice runs, {rules.daily_quota} in 24 hours. "
                f"The next is free on {format_time(self.next_at, rules.event)}."
            )
        if self.unfinished >= rules.at_once:
            return f"Your team has all the unfinished runs that it may, {rules.at_once}. Wait, or cancel one."
        return ""


def allowance(team: Team) -> Allowance:
    rules = PracticeRules.of(team.event)
    # A person's runs follow them, so that changing teams brings no fresh quota.
    theirs = Q(team=team) | Q(person__in=team.registrations.values("person"))
    runs = PracticeRun.objects.filter(theirs, team__event=team.event_id)
    counted = runs.filter(uses_quota=True, received_at__gt=timezone.now() - QUOTA_PERIOD)
    times = list(counted.order_by("-received_at").values_list("received_at", flat=True)[: rules.daily_quota])
    left = rules.daily_quota - len(times)
    next_at = times[-1] + QUOTA_PERIOD if times and not left else None
    # Cancelling needs the site to answer, so runs that are being cancelled don't count.
    return Allowance(rules, left, runs.filter(finished_at=None, cancel_requested=False).count(), next_at)


def start(
    person: Person,
    event: Event,
    name: str,
    upload: BinaryIO,
    request: Request,
    problem: Problem | None = None,
) -> PracticeRun:
    """Store the code and queue its run. With no `problem` it gets no input."""
    team = entrants.team_of(person, event)
    rules = _require_allowance(team)  # Before the file takes any disk.
    if problem and problem not in problems_for(person, event):
        raise Refused("That problem is not open.")
    request.check_arguments()
    request.check_sites()
    request.check_instrument()
    package, input_kind = problem.package if problem else None, _input_kind(request, problem)
    usual = requests.usual_shape(package, request.case)
    request.check_gpus(usual)
    shape = requests.with_hardware(_shape(request, package, usual, event), usual)
    if package:
        _require_feasible(request, package, input_kind, is_usual_shape=shape == usual)
    run = PracticeRun(
        team=team,
        person=person,
        file_name=storage.display_name(name),
        problem=problem,
        input_kind=input_kind,
        case_name=request.case,
        is_checked=request.check,
        instrument=request.instrument,
        minimum=request.minimum,
        wait_seconds=request.wait_seconds,
        job_type=shape.type,
        count=shape.count,
        node_count=shape.nodes,
        arguments=list(request.arguments),
        environment=request.environment,
        untimed=request.untimed,
    )
    run.time_limit, run.memory_mb = _limits(run, request, rules)
    if request.site_nodes or (package and package.manifest.shape.pool):
        given = request.site_nodes or [None] * max(1, len(request.sites))
        run.site_nodes = [nodes or shape.nodes for nodes in given]
    run.site, *others = _sites(run, request, shape)
    run.other_sites = [other.name for other in others]
    run.deal = request.deal(list(run.nodes_by_site.values()), package)
    if request.untimed and (run.has_peers or shape.type != "single"):
        raise Refused("Only a run of type single, on one site, can be untimed.")
    entry = storage.check_entry(run.file_name, upload, package.manifest if package else None)
    if shape.type == "java" and len(entry.files) == 1 and not entry.files[0].endswith(".java"):
        raise Refused(f"The type java runs Java, and {run.file_name} is {entry.language}.")
    file = storage.Incoming.of(upload)
    allowances.require_for_practice(team, file)
    run.sha256 = file.store()
    with transaction.atomic():
        Team.objects.select_for_update(no_key=True).filter(pk=team.pk).first()  # One request at a time.
        if entrants.team_of(person, event) != team:
            raise Refused("Your team changed during the upload. Send it again.")
        _require_allowance(team)
        allowances.require_for_practice(team, file)
        run.save()
        work.schedule_now(PracticeRun.objects.filter(pk=run.pk))
    return run


@transaction.atomic
def cancel(person: Person, run: PracticeRun) -> None:
    """Nothing happens to a run that has ended."""
    rows = visible_to(person).filter(pk=run.pk, finished_at=None, cancel_requested=False)
    if rows.update(cancel_requested=True):
        work.schedule_now(PracticeRun.objects.filter(pk=run.pk))
        if not run.team.registrations.filter(person=person).exists():
            audit.record(person, "practice.cancelled", f"run {run.pk}", event=run.team.event)
    run.refresh_from_db()


@transaction.atomic
def set_rules(event: Event, actor: Person, **values: int) -> None:
    """`values` are fields of PracticeRules."""
    PracticeRules.objects.update_or_create(event=event, defaults=values)
    detail = ", ".join(f"{name}={value}" for name, value in values.items())
    audit.record(actor, "practice.rules_set", detail, event=event)


def visible_to(person: Person) -> QuerySet[PracticeRun]:
    rows = PracticeRun.objects.select_related("team__event", "site", "problem", "run")
    teams = Team.objects.filter(registrations__person=person)
    return rows if person.is_organiser else rows.filter(team__in=teams)


def problems_for(person: Person, event: Event) -> list[Problem]:
    return [problem for problem in Audience.of(person, event).problems() if problem.is_open]


def usable_sites(event: Event) -> list[Site]:
    """Without a sandbox, a program could read the ranked runs' files and print them."""
    return list(event.sites.contactable().filter(trusts_entries=False).select_related("health"))


def _require_allowance(team: Team) -> PracticeRules:
    allowed = allowance(team)
    if allowed.why_cannot_start:
        raise Refused(allowed.why_cannot_start)
    return allowed.rules


def _input_kind(request: Request, problem: Problem | None) -> str:
    if problem is None:
        if request.input_kind:
            raise Refused("A kind of input needs a problem to come from.")
        if request.case or request.check:
            raise Refused("A case or a check needs a problem, and one of its public inputs.")
        return ""
    kinds, case = requests.public_inputs(problem.package), requests.case_named(problem.package, request.case)
    if not kinds:
        raise Refused(f"{problem} has no public input. Run with no input, and bring your own in an archive.")
    if case and not request.input_kind and requests.input_of(case) not in kinds:
        raise Refused(
            f"The input of the case {case.name!r} is hidden. "
            f"For its shape and limits, also name a public input: {', '.join(kinds)}."
        )
    kind = request.input_kind or (requests.input_of(case) if case else kinds[0])
    requests.require_public(problem.package, kind)
    return kind


def _require_feasible(request: Request, package: Package, input_kind: str, *, is_usual_shape: bool) -> None:
    data, is_multi_site = requests.public_data(package, input_kind), request.has_peers(package)
    if data and is_multi_site:
        raise Refused("A run across sites can't have a data set.")
    if data and not data_copies.is_available(data):
        raise Refused(f"The organiser hasn't uploaded the data set {data.name} yet.")
    # The harness makes the reference an entry, which need only work in the shapes that entries have.
    if package.manifest.harness and request.check and (is_multi_site or not is_usual_shape):
        raise Refused(
            f"{package.title} has a harness, so a run is checked only on one site, "
            "in the shape of the problem or of one of its cases."
        )


def _limits(run: PracticeRun, request: Request, rules: PracticeRules) -> tuple[float, int]:
    usual_seconds: float = rules.max_seconds
    usual_mb = USUAL_MEMORY_MB
    if run.problem:
        stated = (
            requests.case_named(run.problem.package, run.case_name) or run.problem.package.manifest.limits
        )
        usual_mb = stated.memory_mb
        if (run.case_name or run.is_checked) and not run.instrument:  # An instrument slows a program.
            usual_seconds = min(stated.seconds, rules.max_seconds)
    if run.is_sanitized:
        usual_mb *= SANITIZER_MEMORY_FACTOR
    seconds = usual_seconds if request.seconds is None else request.seconds
    memory_mb = min(usual_mb, rules.max_memory_mb) if request.memory_mb is None else request.memory_mb
    if not 0 < seconds <= rules.max_seconds:
        raise Refused(f"A practice run's time limit is above 0 and at most {rules.max_seconds} s.")
    if not LEAST_MEMORY_MB <= memory_mb <= rules.max_memory_mb:
        raise Refused(
            f"A practice run can have from {LEAST_MEMORY_MB} to {rules.max_memory_mb} MB of memory."
        )
    return seconds, memory_mb


def _shape(request: Request, package: Package | None, usual: Shape, event: Event) -> Shape:
    if not request.has_peers(package):
        return _spread(request.shape(usual), request, event)
    spans = package is not None and package.manifest.shape.has_peers
    return request.shape_at_each_site(usual.nodes if spans else 1)


def _spread(shape: Shape, request: Request, event: Event) -> Shape:
    """A count without a number of nodes takes the fewest nodes that hold it, as in Globus."""
    if request.count is None or request.nodes is not None:
        return shape
    named = [name.lower() for name in request.sites]
    sites = [support.of(site) for site in usable_sites(event) if not named or site.name.lower() in named]
    most = min(shape.count, max((site.nodes for site in sites), default=0))
    wider = (dataclasses.replace(shape, nodes=nodes) for nodes in range(shape.nodes, most + 1))
    return next((one for one in wider if any(not site.why_unable(one) for site in sites)), shape)


def _sites(run: PracticeRun, request: Request, shape: Shape) -> list[Site]:
    event = run.team.event
    usable = usable_sites(event)
    if not usable:
        raise Refused(f"No site of {event} takes practice runs at the moment.")
    sites = [_named(event, name, usable) for name in request.sites] or [_best(run, shape, usable)]
    for site, own in zip(
        sites, [of_peers(shape, n) for n in run.site_nodes] or [shape] * len(sites), strict=True
    ):
        support.require(site, own, among=usable)
    return sites


def _best(run: PracticeRun, shape: Shape, usable: list[Site]) -> Site:
    """The site that the team has booked, or else where bookings defer the run least, and then the board's."""
    wanted, board = jobs.request(run), run.problem.site_id if run.problem else None
    need = admission.Need(shape.nodes, wanted.wall_seconds, wanted.party, wanted.least_seconds)

    def drawbacks(site: Site) -> tuple[float, ...]:
        booked = admission.Bookings(site)
        return (
            not support.can_run(site, shape),
            bool(deferrals.why_closed(site, is_test=False)),
            not booked.is_booked_for(need),
            booked.seconds_deferred(need),
            site.pk != board,
        )

    return min(usable, key=drawbacks)


def _named(event: Event, name: str, usable: list[Site]) -> Site:
    for site in usable:
        if site.name.lower() == name.lower():
            return site
    known = next((site for site in event.sites.all() if site.name.lower() == name.lower()), None)
    if known is None:
        why = f"{event} has no site called {name[:60]!r}."
    elif known.trusts_entries:
        why = f"{known} has no sandbox, so it takes no practice runs."
    else:
        why = f"{known} is not in use at the moment."
    raise Refused(f"{why} Choose from: {', '.join(site.name for site in usable)}.")
