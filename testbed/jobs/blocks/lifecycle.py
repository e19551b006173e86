"""A block's life: submitted, offered runs, watched, closed and charged."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from django.utils import timezone

from testbed.connection import client, queries, untrusted, zipapps
from testbed.jobs import native, native_status, records, scripts
from testbed.jobs.blocks import block_settings, packing
from testbed.models import Job, Site
from testbed.models.blocks import Block, BlockSettings
from testbed.onsite.frontend import Answer
from testbed.schedulers.adapter import NativeState, NativeStatus, SubmitError
from testbed.schedulers.registry import ADAPTERS

FAILURES_BEFORE_PAUSE, PAUSE = 2, timedelta(minutes=10)
SITE_SETUP = (
    *("scheduler", "queue", "project", "qos", "directives", "python", "preamble"),
    *("extra_paths", "machine_lock", "trusts_entries", "variables", "mpi_launcher"),
)


def setup(site: Site, settings: BlockSettings) -> str:
    """A digest of the settings that a block depends on. A block that began with others is replaced."""
    values = [getattr(site, name) for name in SITE_SETUP]
    values += [float(getattr(settings, name)) for name in block_settings.FIELDS]
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def why_unused(site: Site, settings: BlockSettings) -> str:
    """Why every run is a job of its own just now, or nothing."""
    adapter = site.adapter
    if adapter is None or adapter.shares_front_end:
        return "This site has no batch queue to wait in, so it needs no blocks."
    if not settings.enabled:
        return "Blocks are switched off, so each run is a job of its own."
    ended = site.blocks.filter(setup=setup(site, settings)).exclude(finished_at=None).order_by("-finished_at")
    latest = list(ended[:FAILURES_BEFORE_PAUSE])
    failed = [
        block.finished_at for block in latest if block.state == Block.State.FAILED and block.finished_at
    ]
    if len(failed) == FAILURES_BEFORE_PAUSE and timezone.now() - failed[0] < PAUSE:
        return f"Blocks keep failing, so for ten minutes each run is a job of its own. {latest[0].message}"
    return ""


def space(block: Block) -> packing.Space:
    spent = (timezone.now() - block.started_at).total_seconds() if block.started_at else 0
    running = block.jobs.filter(state=Job.State.RUNNING).values_list("timed", flat=True)
    taken = sum(1 if timed else 1 / block.workers_per_node for timed in running)
    return packing.Space(
        block.pk, block.node_count, block.wall_seconds - spent, block.memory_mb, block.reservation, taken
    )


def create(site: Site, settings: BlockSettings, wanted: packing.Space) -> Block:
    """A block is recorded before it is submitted, so that a crash can't leave an unknown job on the site."""
    return site.blocks.create(
        node_count=wanted.nodes,
        workers_per_node=settings.workers_per_node,
        wall_seconds=int(wanted.seconds),
        memory_mb=wanted.memory_mb,
        reservation=wanted.reservation,
        setup=setup(site, settings),
    )


def submit(block: Block, *, is_repeat: bool) -> None:
    if is_repeat:
        native_status.take_turn_to_find(block.site)
    pilot = zipapps.build("pilot")
    name = f"pilot-{hashlib.sha256(pilot).hexdigest()[:16]}.pyz"
    spec = {
        "version": 1,
        "machine_lock": None,
        "wall_seconds": block.wall_seconds,
        "workers": block.workers_per_node,
        "memory_mb": block.memory_mb,
    }
    put_pilot = {"do": "put", "path": name, "data": pilot}
    files = {"key": block.key.hex, "job": spec, "runner": name, "data": b""}
    try:
        native_id = native.submit(block.site, scripts.describe_block(block), put_pilot, files, seconds=90)
    except SubmitError as refusal:
        if not refusal.permanent:
            raise
        _finish(block, Block.State.FAILED, str(refusal))
    else:
        records.note(block, state=Block.State.SUBMITTED, native_id=native_id)


def publish(site: Site, offers: Mapping[Block, Sequence[dict[str, Any]]]) -> None:
    steps = [
        {
            "do": "put",
            "path": f"runs/{block.key.hex}/offers.json",
            # The time makes each file differ from the last. Workers leave when the file stops changing.
            "data": json.dumps({"at": str(timezone.now()), "close": block.closing, "runs": runs}).encode(),
        }
        for block, runs in offers.items()
        if block.state in (Block.State.SUBMITTED, Block.State.RUNNING)
    ]
    if steps:
        client.call(site, steps, seconds=60)


def close_if_idle(block: Block, *, has_offers: bool, patience: float) -> None:
    now = timezone.now()
    if has_offers or block.jobs.filter(state=Job.State.RUNNING).exists():
        records.note(block, idle_since=None)
        return
    since = block.idle_since or now
    is_over = block.state != Block.State.RUNNING or (now - since).total_seconds() >= patience
    records.note(block, idle_since=since, closing=block.closing or is_over)


def close(block: Block) -> None:
    records.note(block, closing=True)


def release(block: Block) -> None:
    """Withdraw a block that was told to close before the last poll, once it has no job left."""
    if not block.jobs.filter(state=Job.State.RUNNING).exists() and _withdraw_in_turn(block):
        _finish(block, Block.State.DONE, "")


def observe(block: Block, status: NativeStatus | None, files: Answer) -> None:
    """`status` is None if the scheduler wasn't asked."""
    listed = files.get("nodes")
    nodes = [node for node in listed if isinstance(node, dict)] if isinstance(listed, list) else []
    seconds = untrusted.number(files, "seconds")
    have_left = len(nodes) == block.node_count and all(node.get("finished") for node in nodes)
    if status is None and have_left and files.get("unsuspended"):
        status = NativeStatus(NativeState.GONE)
    status = status or native_status.from_files(block, files)
    if status.state is NativeState.INTERRUPTED or block.interrupted:
        records.note(block, interrupted=True, closing=True)
        if native.withdraw(block):
            _finish(block, Block.State.LOST, f"It was suspended. {status.message}", seconds)
    elif status.state is NativeState.IMPOSSIBLE:
        if native.withdraw(block):
            _finish(block, Block.State.FAILED, f"It could never start. {status.message}")
    elif status.state is NativeState.GONE:
        if not (have_left or _withdraw_in_turn(block)):  # The scheduler may have merely lost sight of it.
            return
        has_worked, log = block.jobs.exists(), untrusted.log(files)
        if block.closing or (has_worked and nodes and all(node.get("finished") for node in nodes)):
            _finish(block, Block.State.DONE, "", seconds)
        elif has_worked:
            _finish(block, Block.State.LOST, f"It ended early. {status.message} {log}", seconds)
        else:
            _finish(block, Block.State.FAILED, f"It ended before any run. {status.message} {log}", seconds)
    elif status.state is NativeState.RUNNING:
        most = block.node_count * block.workers_per_node
        registered = min(most, sum(int(untrusted.number(node, "workers") or 0) for node in nodes))
        busy = min(registered, sum(int(untrusted.number(node, "busy") or 0) for node in nodes))
        running = {"state": Block.State.RUNNING, "started_at": block.started_at or timezone.now()}
        records.note(block, **running, registered=registered, busy=busy, message=status.message)
    else:
        records.note(block, message=status.message)


def _withdraw_in_turn(block: Block) -> bool:
    cost = ADAPTERS[block.site.scheduler].query_costs.cancel
    has_turn = queries.take(block.site, queries.Purpose.RELEASING, cost)
    return has_turn and native.withdraw(block, is_paid=True)


def _finish(block: Block, state: Block.State, message: str, seconds: float | None = None) -> None:
    records.finish(block, state, seconds, registered=0, busy=0, message=" ".join(message.split()))
