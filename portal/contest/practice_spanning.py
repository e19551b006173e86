"""A practice run that names several sites: one process on each of their nodes, started together."""

from typing import Any

from accounts.errors import Refused
from portal.contest.models.practice import PracticeRun
from testbed.models.spanning import SpanningPart, SpanningRun
from testbed.spanning import runs as spanning

State = PracticeRun.State


def start(run: PracticeRun, orders: dict[str, Any], pack: spanning.Pack) -> None:
    sites = {site.name: site for site in run.team.event.sites.filter(trusts_entries=False)}
    if missing := [name for name in run.site_names if name not in sites]:
        raise Refused(f"{missing[0]} no longer takes practice runs.")
    program = spanning.Program(
        seconds=run.time_limit,
        memory_mb=run.memory_mb,
        arguments=run.arguments,
        environment=run.environment,
        flags=orders["build"],
        input=orders["input"],
    )
    started = spanning.start(
        [sites[name] for name in run.site_names],
        program,
        pack,
        nodes=run.node_count,
        minimum=run.minimum,
        wait_seconds=run.wait_seconds or spanning.WAIT_SECONDS,
        party=f"team:{run.team_id}",
        notify="contest.practice_spanning_finished",
    )
    if not PracticeRun.objects.filter(pk=run.pk, spanning=None, finished_at=None).update(spanning=started):
        spanning.forget(started)


def ending(across: SpanningRun) -> dict[str, Any]:
    """The fields of a practice run whose sites have done their work."""
    parts = list(across.parts.select_related("site", "job"))
    results = {
        part.site.name: part.job.result
        for part in parts
        if part.state == SpanningPart.State.DONE and part.job and part.job.result
    }
    if any(result.get("built") is False for result in results.values()):
        return {"state": State.BUILD_FAILED, "detail": "The build failed. Its log is in the output."}
    succeeded, absent = spanning.succeeded(across), [p.site.name for p in parts if p.site.name not in results]
    detail = "Every process exited with status 0." if succeeded else "A process failed: see the output."
    times = [one["seconds"] for one in results.values() if isinstance(one.get("seconds"), int | float)]
    return {
        "state": State.DONE if succeeded else State.FAILED,
        "detail": f"{detail} It went on without {', '.join(absent)}." if absent else detail,
        "exit_status": 0 if succeeded else None,
        "seconds": max(times, default=None),
        "measured": {"sites": list(results)},
    }
