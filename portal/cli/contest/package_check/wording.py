"""A check's findings, as text."""

import textwrap

from portal.cli.contest.package_check.findings import Findings, ProgramResult

MAX_LOG_LINES = 40
OUTCOMES = {"failed": "failed the check", "unchecked": "couldn't be checked on this machine"}


def describe(found: Findings) -> str:
    programs = [*filter(None, [found.reference]), *found.samples]
    parts = [_table(programs, found.unit)] if programs else []
    parts += [f"{one.name}: {one.detail}{_log(one.log)}" for one in programs if one.detail]
    for heading, lines in (("Warnings:", found.warnings), ("Not tried here:", found.not_tried)):
        if lines:
            parts.append("\n- ".join([heading, *lines]))
    if found.status == "passed":
        where = "in" if found.sandbox else "without"
        parts.append(f"{found.name} passed validation on this machine, {where} the sandbox.")
    else:
        parts.append(f"{found.name} {OUTCOMES[found.status]}. {found.message}{_log(found.log)}")
    return "\n\n".join(parts)


def _table(programs: list[ProgramResult], unit: str) -> str:
    rows = [["Program", "Case", "Verdict", "Seconds", unit]]
    for one in programs:
        lines = [(case.name, case.verdict, case.seconds, case.score) for case in one.cases]
        if len(lines) != 1 or lines[0][1] != one.verdict:
            lines.append(("(all)" if lines else "", one.verdict, one.seconds, one.score))
        for at, (case, verdict, *figures) in enumerate(lines):
            shown = ("" if figure is None else f"{figure:.4g}" for figure in figures)
            rows.append(["" if at else one.name, case, verdict.replace("_", " "), *shown])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _log(log: str) -> str:
    lines = log.strip().splitlines()
    if len(lines) > MAX_LOG_LINES:
        lines[MAX_LOG_LINES:] = [f"[--json has {len(lines) - MAX_LOG_LINES} more lines.]"]
    return "\n" + textwrap.indent("\n".join(lines), "    ") if lines else ""
