"""Starts what may start on a site: in a block where that pays, and otherwise as a job of its own."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from django.utils import timezone

from testbed.frontend import client
from testbed.jobs import block_settings, blocks, holds, native, packing, records, scripts, tickets, waiting
from testbed.jobs.adapter import SubmitError
from testbed.jobs.schedulers import ADAPTERS
from testbed.models import Job, Site
from testbed.models.blocks import Block, BlockSettings
from testbed.reservations import admission

HORIZON = 500  # Jobs further back in line wait for a later round.


def start(site: Site) -> None:
    settings = block_settings.of(site)
    live, setup = list(site.blocks.filter(state__in=Block.LIVE)), blocks.setup(site, settings)
    for block in live:
        if block.setup != setup:
            blocks.close(block)
    latest = site.blocks.order_by("planned_at").last()
    if latest and latest.setup != setup:  # Their folders hold the old settings.
        tickets.retract(site, list(site.jobs.filter(state=Job.State.QUEUED, staged=True)))
    is_closed = bool(holds.closure(site, is_test=False))
    jobs = {} if is_closed else {job.pk: job for job in waiting.in_turn(site)[:HORIZON] if not job.is_test}
    made = _plan(site, settings, list(jobs.values()), live)

    offers: dict[Block, list[packing.Run]] = {block: [] for block in live}
    by_id = {block.pk: block for block in live}
    for space in made.blocks:
        block = by_id[space.id] if space.id else blocks.create(site, settings, space)
        offers[block] = space.offers[: tickets.MAX_STAGED]
    # A job in the scheduler's queue may be waiting for the very nodes that an idle block holds.
    is_needed = made.wants_slot or bool(made.own_jobs) or site.jobs.filter(state=Job.State.SUBMITTED).exists()
    is_needed |= any(block.state != Block.State.RUNNING for block in offers)
    if live and not is_needed:
        is_needed = (
            admission.seconds_free(site, nodes=sum(one.node_count for one in live)) <= settings.idle_seconds
        )
    for block, runs in offers.items():
        patience = 0 if is_closed or is_needed else settings.idle_seconds
        blocks.close_if_idle(block, has_offers=bool(runs), patience=patience)
    try:
        for block in offers:
            if block.state == Block.State.PLANNED and not block.closing:
                blocks.submit(block)
        offered = {
            run.id: jobs[run.id] for block, runs in offers.items() for run in runs if not block.finished_at
        }
        tickets.stage(site, list(offered.values()))
    finally:
        blocks.publish(
            site, {block: [_offer(jobs[run.id], run) for run in runs] for block, runs in offers.items()}
        )
    own = [jobs[run.id] for run in made.own_jobs]
    tickets.retract(site, [job for job in own if job.staged])
    for job in own:
        # Bookings are asked again, since the jobs before it now count.
        is_held = holds.booking(site, job.node_count, job.wall_seconds, job.party)
        if _may_be_submitted(job) or not (job.staged or is_held):
            _submit(job)
    # A test job can pass entries that are waiting for its verdict.
    for job in site.jobs.filter(state=Job.State.QUEUED, cancel_requested=False, is_test=True):
        if not holds.reason(job):
            _submit(job)


def _submit(job: Job) -> None:
    if not (files := tickets.files_of(job)):
        return
    Job.objects.filter(pk=job.pk).update(left_on_site=True)
    seconds = tickets.upload_seconds(len(files["data"]))
    try:
        native_id = native.submit(
            job.site, scripts.describe(job), client.put_runner(), files, seconds=seconds
        )
    except native.DoesNotFit as failure:
        records.finish(job, Job.State.LOST, message=str(failure))
    except SubmitError as refusal:
        if not refusal.permanent:
            raise
        records.finish(job, Job.State.REJECTED, message=str(refusal))
    else:
        records.update(job, state=Job.State.SUBMITTED, native_id=native_id, submitted_at=timezone.now())


def _plan(site: Site, settings: BlockSettings, jobs: Sequence[Job], live: Sequence[Block]) -> packing.Plan:
    spaces = [blocks.space(block) for block in live if not block.closing]
    if not jobs:
        return packing.Plan(spaces)
    limits, held_nodes = block_settings.limits(settings), sum(block.node_count for block in live)
    if "multiple" not in ADAPTERS[site.scheduler].types:
        limits = dataclasses.replace(limits, max_nodes=1)
    seconds_free = functools.cache(lambda nodes: admission.seconds_free(site, nodes=nodes))
    for space in spaces:  # A booking may be newer than the block.
        space.seconds = min(space.seconds, seconds_free(held_nodes))
    room = packing.Room(
        holds.free_slots(site),
        holds.seconds_left(site),
        holds.nodes_up(site) or len(site.node_names) or math.inf,
        seconds_free,
    )
    return packing.plan(
        list(_runs(site, jobs, packs=not blocks.why_unused(site, settings))), spaces, limits, room
    )


def _runs(site: Site, jobs: Sequence[Job], *, packs: bool) -> Iterator[packing.Run]:
    booked = functools.cache(functools.partial(holds.booking, site))
    reservation = functools.cache(functools.partial(admission.reservation_for, site))
    # A job that may already be in the scheduler's queue comes first, so that it is counted.
    for job in sorted(jobs, key=lambda job: not _may_be_submitted(job)):
        if holds.lacks_nodes(site, job.node_count) and not _may_be_submitted(job):
            continue
        if _may_be_submitted(job) or not booked(job.node_count, job.wall_seconds, job.party):
            # A block could outlast a team's own reservation, and would be killed with it.
            is_booked = reservation(
                job.party, nodes=job.node_count, wall_seconds=job.wall_seconds
            ) != reservation("")
            yield packing.Run(
                job.pk,
                job.wall_seconds,
                scripts.memory_mb(job),
                job.node_count,
                packs and _is_packable(job) and not is_booked,
                job.timed,
                job.reservation or reservation(""),
            )


def _is_packable(job: Job) -> bool:
    return not (job.alone or _may_be_submitted(job)) and (job.job_type, job.node_count) == ("single", 1)


def _may_be_submitted(job: Job) -> bool:
    return job.left_on_site and not job.staged


def _offer(job: Job, run: packing.Run) -> dict[str, Any]:
    return {
        "key": job.key.hex,
        "wall_seconds": run.wall_seconds,
        "memory_mb": run.memory_mb,
        "timed": run.timed,
    }
