"""A submission's way to its verdict, as a task graph.

It tells only what the entry's page tells: no seed, input or output, and nothing about the queue, whose
length would show in a freeze how busy the other teams are.
"""

import itertools
from typing import Any

from portal.contest.formats import ranking, scoring
from portal.contest.models import Judging, Submission
from portal.taskgraph.lines import Event, Piece
from testbed.formats.job_results import Progress, Verdict
from testbed.models import Job

STAGES = ("building", "sample", "gates", "placing", "rounds", "remeasuring")
Step = dict[str, Any]


def piece(submission: Submission) -> Piece:
    """All of it each time, since a site's fault starts the pipeline again."""
    steps = _judged(submission) if submission.verdict else _under_way(submission.judging)
    return Piece(0, _events(*steps), finished=bool(submission.verdict), snapshot=True)


def _judged(submission: Submission) -> tuple[str, Step, list[Step], list[Step], Step]:
    report = submission.report
    built = submission.verdict != Verdict.BUILD_FAILED
    build = _outcome(
        Verdict.ACCEPTED if built else submission.verdict, report.get("build", {}).get("seconds")
    )
    checks = [
        _outcome(gate["verdict"]) | {"name": f"Check: {gate['kind']}"} for gate in report.get("gates", [])
    ]
    if feedback := submission.feedback:
        checks.insert(0, _outcome(feedback.verdict) | {"name": "Check: public sample"})
    of_cases = scoring.by_case(submission.rounds).values()
    rounds = [_round([one for one in same if one]) for same in itertools.zip_longest(*of_cases)]
    if submission.seconds is None:
        rounds += [{"state": "skipped"}] * (ranking.LIVE_ROUNDS - len(rounds))
        score = {"state": "skipped", "detail": Verdict(submission.verdict).label}
    else:
        what = submission.scoring.method if len(of_cases) > 1 else "median"
        score = {"state": "done", "detail": f"The {what} is {submission.seconds:.4g} s"}
    machine = "/".join(report[key] for key in ("site", "node") if report.get(key))
    return machine, build, checks, rounds, score


def _round(cases: list[scoring.Round]) -> Step:
    """One task for all the cases, since a job's progress counts only rounds."""
    failed = [one for one in cases if one["verdict"] != Verdict.ACCEPTED]
    seconds = sum(map(scoring.process_seconds, cases))
    step = _outcome(failed[0]["verdict"] if failed else Verdict.ACCEPTED, seconds)
    if names := [one["case"] for one in failed if one.get("case")]:
        step["detail"] += f" in {names[0]}" + (f", and {len(names) - 1} more failed" if names[1:] else "")
    return step


def _outcome(verdict: str, seconds: float | None = None) -> Step:
    step: Step = {"state": "done"}
    if verdict != Verdict.ACCEPTED:
        step = {"state": "failed", "detail": Verdict(verdict).label}
    return step if seconds is None else step | {"seconds": seconds}


def _under_way(judging: Judging) -> tuple[str, Step, list[Step], list[Step], Step]:
    job = judging.run.leader if judging.run else None
    progress = (
        job.stage if job and job.state in (*Job.UNFINISHED, Job.State.SHARED, Job.State.DONE) else Progress()
    )
    stage = progress.stage
    now = (STAGES.index(stage), progress.done) if stage in STAGES else (-1, 0)

    def step(of: str, index: int = 0) -> Step:
        place = (STAGES.index(of), index)
        return {"state": "done" if place < now else "running" if place == now else "waiting"}

    # How many checks there are is known only while they run, so until the verdict they are one task.
    checks = step("gates", now[1] if stage == "gates" else 0) | {"name": "Checks"}
    if stage == "sample":
        checks |= {"state": "running", "detail": "The public sample"}
    elif stage == "gates":
        checks |= {"progress": now[1] / max(progress.total, 1), "detail": f"{now[1] + 1} of {progress.total}"}
    rounds = [step("rounds", index) for index in range(judging.round_count)]
    return job.place.name if job else "", step("building"), [checks], rounds, {"state": "waiting"}


def _events(machine: str, build: Step, checks: list[Step], rounds: list[Step], score: Step) -> list[Event]:
    """The tasks, and then their states in the order in which they were reached, for a replay."""
    layers = [
        [build | {"name": "Build"}],
        checks,
        *([one | {"name": f"Round {number}"}] for number, one in enumerate(rounds, 1)),
        [score | {"name": "Score"}],
    ]
    added: list[Event] = []
    changes: list[Event] = []
    after: list[str] = []
    for layer in filter(None, layers):
        numbers = [str(len(added) + index + 1) for index in range(len(layer))]
        for number, step in zip(numbers, layer, strict=True):
            added.append({"task": number, "name": step["name"], "after": after})
            if step["state"] in ("running", "done", "failed"):
                changes.append({"task": number, "state": "running", "machine": machine})
            changes.append({"task": number, **step})
        after = numbers
    return added + changes
