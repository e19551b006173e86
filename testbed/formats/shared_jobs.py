"""Joins the specs of like judging jobs into that of one job, and takes its result apart again."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from typing import Any

from testbed.formats.job_results import EntryReport, Report

Json = dict[str, Any]
SEEDS = ("seeds", "gate_seed", "order_seed")


def key(spec: Json, *needs: object) -> str:
    """Jobs have the same key if only their entries and seeds differ."""
    common = {name: value for name, value in spec.items() if name not in ("entries", *SEEDS)}
    text = json.dumps([common, len(spec["seeds"]), *needs], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def joined(specs: Sequence[Json], patience: float) -> Json:
    """It has seeds of its own, so that if it fails, each job still has inputs that no entry has seen."""
    return specs[0] | {
        "entries": [entry for spec in specs for entry in spec["entries"]],
        "seeds": [secrets.token_hex(16) for _ in specs[0]["seeds"]],
        "patience": patience,
        "gate_seed": secrets.token_hex(16),
        "order_seed": secrets.token_hex(16),
    }


def labels(spec: Json) -> list[str]:
    return [entry["label"] for entry in spec.get("entries", [])]


def share(spec: Json, shared_spec: Json, result: Json) -> tuple[Json, Json]:
    """The spec and the result that one of the jobs would have had, alone on the shared job's inputs."""
    entries = {label: result["entries"][label] for label in labels(spec)}
    return spec | {name: shared_spec[name] for name in SEEDS}, result | {"entries": entries, "postponed": {}}


def costs(report: Report, seconds: float) -> tuple[float, dict[str, float]]:
    """Divide a job's time into what it would take with any entries, and what each entry added."""

    def worked(entry: EntryReport) -> float:
        runs = (
            entry.spent.gates + entry.spent.rounds
            if entry.spent
            else sum(one.seconds for one in entry.rounds)
        )
        return runs + (entry.build.seconds or 0)

    own, spent = {label: worked(entry) for label, entry in report.entries.items()}, report.reference.spent
    common = spent.gates + spent.rounds if spent else sum(one.seconds for one in report.reference.rounds)
    # Some work is done side by side, and some is in nobody's account.
    pace = 1 if report.postponed else (report.seconds or seconds) / (common + sum(own.values()) or 1)
    return pace * common, {label: pace * one for label, one in own.items()}
