"""Offers waiting jobs to a site's blocks, and submits and closes blocks as the queue grows and shrinks."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from testbed.bookings import admission
from testbed.jobs import deferrals, scripts
from testbed.jobs.blocks import block_settings, lifecycle, packing, tickets
from testbed.models import Job, Site
from testbed.models.blocks import Block, BlockSettings

BACKLOG_SECONDS = 60  # For each node. With less, a larger block isn't worth a new wait in the site's queue.


def is_needed(site: Site, line: Sequence[Job]) -> bool:
    """Whether the site has blocks, or jobs that are meant for a block or could go into one."""
    if any(job.staged for job in line) or site.blocks.filter(state__in=Block.LIVE).exists():
        return True
    if not (packable := sum(job.is_packable for job in line)):
        return False
    settings = block_settings.of(site)
    # Where nodes come only in groups, even one job needs a block.
    is_worth_it = packable >= packing.WORTH_A_BLOCK or settings.node_granularity > 1
    return is_worth_it and not lifecycle.why_unused(site, settings)


def offer(site: Site, line: Sequence[Job], *, is_closed: bool) -> list[Job]:
    """Return the jobs that should be submitted by themselves now."""
    settings, jobs = block_settings.of(site), {job.pk: job for job in line}
    live, setup = list(site.blocks.filter(state__in=Block.LIVE)), lifecycle.setup(site, settings)
    too_small = outgrown(site, settings, line, live)
    for block in live:
        if block.setup != setup or block == too_small:
            lifecycle.close(block)
    latest = site.blocks.order_by("planned_at").last()
    if latest and latest.setup != setup:  # The staged jobs' folders have the old settings.
        staged = site.jobs.filter(state=Job.State.QUEUED, staged=True)
        tickets.retract(site, [jobs.get(job.pk, job) for job in staged])
    made = _plan(site, settings, line, live)

    offers: dict[Block, list[packing.Run]] = {block: [] for block in live}
    by_id = {block.pk: block for block in live}
    for space in made.blocks:
        block = by_id[space.id] if space.id else lifecycle.create(site, settings, space)
        offers[block] = space.offers[: tickets.MAX_STAGED]
    # A job in the scheduler's queue may be waiting for the very nodes that an idle block occupies.
    are_wanted = (
        made.wants_slot or bool(made.own_jobs) or site.jobs.filter(state=Job.State.SUBMITTED).exists()
    )
    are_wanted |= any(block.state != Block.State.RUNNING for block in offers)
    if live and not are_wanted:
        seconds_free = admission.Bookings(site).seconds_free(sum(one.node_count for one in live))
        are_wanted = seconds_free <= settings.idle_seconds
    for block, runs in offers.items():
        patience = 0 if is_closed or are_wanted else settings.idle_seconds
        lifecycle.close_if_idle(block, has_offers=bool(runs), patience=patience)
    try:
        for block in offers:
            if block.state == Block.State.PLANNED and not block.closing:
                lifecycle.submit(block, is_repeat=block in live)
        offered = {
            run.id: jobs[run.id] for block, runs in offers.items() for run in runs if not block.finished_at
        }
        tickets.stage(site, list(offered.values()))
    finally:
        lifecycle.publish(
            site, {block: [_offer(jobs[run.id], run) for run in runs] for block, runs in offers.items()}
        )
    own = [jobs[run.id] for run in made.own_jobs]
    tickets.retract(site, [job for job in own if job.staged])
    return own


def _plan(site: Site, settings: BlockSettings, jobs: Sequence[Job], live: Sequence[Block]) -> packing.Plan:
    spaces = [lifecycle.space(block) for block in live if not block.closing]
    if not jobs:
        return packing.Plan(spaces)
    limits, block_nodes = block_settings.limits(settings), sum(block.node_count for block in live)
    booked = admission.Bookings(site)
    seconds_free = functools.cache(booked.seconds_free)
    for space in spaces:  # A booking may be newer than the block.
        space.seconds = min(space.seconds, seconds_free(block_nodes))
    room = packing.Room(
        deferrals.free_slots(site),
        deferrals.seconds_left(site),
        deferrals.nodes_up(site) or len(site.node_names) or math.inf,
        seconds_free,
    )
    return packing.plan(
        list(_runs(booked, jobs, packs=not lifecycle.why_unused(site, settings))), spaces, limits, room
    )


def _runs(booked: admission.Bookings, jobs: Sequence[Job], *, packs: bool) -> Iterator[packing.Run]:
    why_deferred, shared = functools.cache(booked.why_deferred), booked.reservation(admission.NOBODY)
    for job in jobs:
        if deferrals.why_too_few_nodes(job) and not job.may_be_submitted:
            continue
        need = admission.Need.of(job)
        if job.may_be_submitted or not why_deferred(need):
            # A block could outlast a team's own booking, and would be killed with its reservation.
            is_booked = booked.fitted(need) != need or booked.reservation(need) != shared
            yield packing.Run(
                job.pk,
                job.wall_seconds,
                scripts.memory_mb(job),
                job.node_count,
                packs and job.is_packable and not is_booked,
                job.timed,
                shared,
            )


def outgrown(site: Site, settings: BlockSettings, line: Sequence[Job], live: Sequence[Block]) -> Block | None:
    """A block that began with the first few runs of a rush, and has the slot that a larger one needs."""
    if not live or deferrals.free_slots(site) > 0 or any(block.closing for block in live):
        return None
    smallest, nodes = min(live, key=lambda block: block.node_count), sum(block.node_count for block in live)
    waiting = [job.likely_seconds for job in line if job.is_packable and job.likely_seconds]
    if smallest.state != Block.State.RUNNING or sum(waiting) < BACKLOG_SECONDS * nodes:
        return None
    idle = sum(node["state"] == "idle" for node in site.health.nodes)
    larger = min(
        settings.max_nodes, len(waiting), idle, deferrals.nodes_up(site) - nodes + smallest.node_count
    )
    fits = (
        admission.Bookings(site).seconds_free(nodes - smallest.node_count + larger) >= smallest.wall_seconds
    )
    has_hours = deferrals.seconds_left(site) >= larger * smallest.wall_seconds
    return smallest if larger >= 2 * smallest.node_count and fits and has_hours else None


def _offer(job: Job, run: packing.Run) -> dict[str, Any]:
    return {
        "key": job.key.hex,
        "wall_seconds": run.wall_seconds,
        "memory_mb": run.memory_mb,
        "timed": run.timed,
    }
