"""What a job left on its site, checked before anything relies on its shape."""

from typing import Any

from testbed.frontend.answers import number, text
from testbed.frontend.program import Answer

VERDICTS = (
    "accepted",
    "wrong_answer",
    "build_failed",
    "crashed",
    "time_limit",
    "memory_limit",
    "output_limit",
)


def progress(files: Answer) -> dict[str, Any]:
    found = files.get("progress")
    if not isinstance(found, dict):
        return {}
    counts = {name: int(number(found, name) or 0) for name in ("done", "total")}
    return {"stage": text(found, "stage", 40), **counts}


def log(files: Answer) -> str:
    """The last words of `job.log`, on one line."""
    return " ".join(text(files, "log", 2000).split()[-60:])


def is_result(result: Any, spec: dict[str, Any]) -> bool:
    if not isinstance(result, dict):
        return False
    if result.get("status") == "fault":
        return _has(result.get("fault"), kind=str, message=str)
    return (
        result.get("status") == "done"
        and _has(result, node=str, cpu=str, cpus=int, isolation=str, reference=dict, entries=dict)
        and all(_is_entry(result["entries"].get(entry["label"]), spec) for entry in spec.get("entries", []))
    )


def _is_entry(entry: Any, spec: dict[str, Any]) -> bool:
    if not _has(entry, verdict=str, rounds=list) or entry["verdict"] not in VERDICTS:
        return False
    rounds = entry["rounds"]
    if not all(isinstance(one, dict) for one in rounds):
        return False
    is_timed = len(rounds) == len(spec.get("seeds", [])) and all(number(one, "seconds") for one in rounds)
    return is_timed or entry["verdict"] != "accepted"


def _has(value: Any, **kinds: type) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(name), kind) for name, kind in kinds.items())
