"""Why a rule's points could never be earned as it says."""

import itertools
from collections.abc import Iterator
from decimal import Decimal

from portal.contest.formats import points, points_words
from portal.contest.formats.points import PointsRule, plain
from portal.contest.formats.problems.manifests import Manifest
from portal.contest.formats.scoring import Scoring

MAX_LINES = 256  # Each is worked out for every team.
# What each form takes, beside the cases.
SETTINGS = {
    "right": ("per", "points"),
    "share": ("points",),
    "thresholds": ("per", "measure", "steps"),
    "proportional": ("per", "points", "to", "full_within", "none_beyond"),
}


def of_scheme(scheme: points.Scheme, manifest: Manifest) -> Iterator[str]:
    lines = sum(len(rule.subjects(Scoring.of(manifest))) for rule in scheme.rules)
    if lines > MAX_LINES:
        yield f"The rules give points {lines} times, counting once for each case. The limit is {MAX_LINES}."


def of_rule(rule: PointsRule, manifest: Manifest, *, is_validated: bool) -> list[str]:
    """On a stored answer only validation times the reference, so `is_validated` matters."""
    scoring = Scoring.of(manifest)
    return [*_settings(rule), *_cases(rule, scoring)] or [
        *_reference(rule, manifest, is_validated),
        *_thresholds(rule, manifest, scoring),
    ]


def _settings(rule: PointsRule) -> Iterator[str]:
    own, given = SETTINGS[rule.form], rule.model_dump(exclude_defaults=True)
    for name in sorted(given.keys() - {"form", "cases", *own}):
        yield f"The form “{rule.form}” takes no “{name}”."
    if not rule.most:
        yield "Give at least one threshold." if rule.form == "thresholds" else "Give the points."
    if rule.none_beyond and rule.none_beyond <= rule.full_within:
        full, none = plain(rule.full_within), plain(rule.none_beyond)
        yield f"The factor for no points, {none}, must be more than that for full points, {full}."


def _cases(rule: PointsRule, scoring: Scoring) -> Iterator[str]:
    names, counts_cases = [case.name for case in scoring.cases], rule.per == "case" or rule.form == "share"
    if not scoring.has_cases and (counts_cases or rule.cases):
        yield "The problem has no cases, so its points must be for the whole problem."
    elif rule.cases and not counts_cases:
        yield "A rule for the whole problem can't name cases. Make it one for each case, or name none."
    elif unknown := [name for name in rule.cases if name not in names]:
        yield f"There is no case called {', '.join(unknown)}. The cases are {', '.join(names)}."
    elif len(set(rule.cases)) < len(rule.cases):
        yield "A case is named twice."


def _reference(rule: PointsRule, manifest: Manifest, is_validated: bool) -> Iterator[str]:
    if rule.basis != "reference":
        return
    answered = [case.name for case in manifest.cases if case.data and case.data.answer]
    if manifest.inputs.fragments:
        yield (
            "The reference has no time, since it never solves a timed input in fragments."
            " Compare with times or with the best team."
        )
    elif not is_validated and (untimed := [name for name in answered if name in (rule.cases or answered)]):
        yield (
            f"The reference has no time in {', '.join(untimed)}, where the answer is stored."
            " Validate the problem on its site first, which times it."
        )


def _thresholds(rule: PointsRule, manifest: Manifest, scoring: Scoring) -> Iterator[str]:
    if rule.form != "thresholds":
        return
    for lower, higher in itertools.pairwise(rule.steps):
        is_harder = higher.at > lower.at if rule.measure in ("score", "speedup") else higher.at < lower.at
        if not (is_harder and higher.points > lower.points):
            first, second = (points_words.threshold(rule, step, scoring) for step in (lower, higher))
            yield f"These thresholds are out of order: {first}, and {second}. A harder one must earn more."
    limits: dict[str | None, float] = {case.name: case.seconds for case in manifest.cases}
    limits[None] = scoring.combined(list(limits.values()))
    for case in rule.subjects(scoring):
        of_case = f" of the case {case}" if case else ""
        if rule.measure == "score" and not scoring.work(case):
            yield "There is no score to compare: the package needs a score.unit, and a work for each case."
            return
        for step, target in zip(rule.steps, points.targets(rule, case, scoring, None), strict=False):
            if target.seconds > Decimal(str(limits[case])):
                said = points_words.threshold(rule, step, scoring)
                yield f"The threshold “{said}” is beyond the time limit{of_case}, {limits[case]:g} s."
                return
