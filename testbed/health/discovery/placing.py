"""Asks a scheduler which of the judge's queues, accounts and QOS it accepts together."""

import dataclasses

from django.core.exceptions import ValidationError

from testbed.connection import client, queries, untrusted
from testbed.formats.findings import Obstacle
from testbed.jobs import scripts
from testbed.models import Site
from testbed.schedulers import registry
from testbed.schedulers.adapter import Adapter, JobDescription, SubmitError
from testbed.schedulers.placements import Placement

MOST_TRIALS, SECONDS = 16, 15
NAMES = ("queue", "project", "qos")
TITLE = "Queue and account"


def of(site: Site) -> Placement:
    return Placement(site.queue, site.project, site.qos)


def find(site: Site, adapter: Adapter, *, is_new: bool) -> tuple[list[Placement], Obstacle | None]:
    """The accepted placements, the best first, or else what to ask for. A new site's typed names are kept."""
    steps = [_command(list(argv)) for argv in adapter.placement_commands]
    queries.charge(site, len(steps))
    outputs = map(untrusted.output, client.call(site, steps, seconds=30 + SECONDS * len(steps)))
    listed = adapter.parse_placements([output.stdout if output.status == 0 else "" for output in outputs])
    unlisted = [name for name in NAMES if not any(getattr(one, name) for one in listed)]
    named = {name: getattr(site, name) for name in (NAMES if is_new else unlisted) if getattr(site, name)}
    fitting = [one for one in listed if all(getattr(one, name) in ("", named[name]) for name in named)]
    wanted = dict.fromkeys(dataclasses.replace(one, **named) for one in fitting or [of(site)])
    usable = sorted(filter(_can_be_stored, wanted), key=lambda one: not one.is_roomy)
    refusals = _refusals(site, adapter, usable[:MOST_TRIALS])
    if accepted := [one for one, refusal in refusals.items() if not refusal]:
        return accepted, None
    seen = " ".join(f"{one.label}: {why.rstrip('.')}." for one, why in list(refusals.items())[:3])
    account = f" under the account {site.project}" if site.project else ""
    request = (
        f"Please let {site.judge_user} run jobs on whole nodes{account}, and tell us which queue, account "
        f"and QOS to use. The scheduler refused all that we tried. {seen}"
    )
    return [], Obstacle(title=TITLE, seen=f"The scheduler accepts no job. {seen}", request=request)


def best(placements: list[Placement]) -> Placement | None:
    """None if a person has to say which of several accounts is to pay."""
    if len({one.project for one in placements} - {""}) > 1:
        return next((one for one in placements if not one.project), None)
    return next(iter(placements), None)


def _refusals(site: Site, adapter: Adapter, placements: list[Placement]) -> dict[Placement, str]:
    directives = tuple(line.strip() for line in site.directives.splitlines() if line.strip())
    memory = scripts.BUILD_MEMORY_MB + scripts.SPARE_MEMORY_MB
    job = JobDescription("gc-trial", 120, memory, directives=directives)
    try:
        script = registry.render(site.scheduler, job, "true").script
    except SubmitError as error:
        return dict.fromkeys(placements[:1], str(error))
    jobs = [dataclasses.replace(job, queue=one.queue, project=one.project, qos=one.qos) for one in placements]
    trials = [_command(argv) for argv in map(adapter.trial_command, jobs) if argv]
    if not trials:  # Only the real job can tell.
        return dict.fromkeys(placements, "")
    put = {"do": "put", "path": "job.sh", "data": script.encode()}
    outputs = map(untrusted.output, client.call(site, [put, *trials], seconds=30 + SECONDS * len(trials))[1:])
    return {
        one: "" if output.status == 0 else untrusted.one_line(output.message, 200)
        for one, output in zip(placements, outputs, strict=True)
    }


def _can_be_stored(placement: Placement) -> bool:
    others = [field.name for field in Site._meta.fields if field.name not in NAMES]
    try:
        Site(queue=placement.queue, project=placement.project, qos=placement.qos).clean_fields(others)
    except ValidationError:
        return False
    return True


def _command(argv: list[str]) -> client.Step:
    return {"do": "command", "argv": argv, "seconds": SECONDS}
