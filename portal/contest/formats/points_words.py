"""Rules for points, and what an entry earned by them, in words."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from portal.contest.formats.points import ACCEPTED, Award, Line, PointsRule, PointsStep, plain
from portal.contest.formats.scoring import Scoring
from testbed.formats.job_results import Verdict

WHOSE = {"reference": "the reference's time", "best": "the best team's time"}


def count(points: Decimal) -> str:
    return f"{plain(points)} point{'' if points == 1 else 's'}"


def time(seconds: float | Decimal, *, is_target: bool = False) -> str:
    """A time is rounded up and a target down, so that a miss never looks like enough."""
    short = Context(4, ROUND_FLOOR if is_target else ROUND_CEILING).create_decimal(str(seconds))
    scale, unit = (0, "s") if short >= 1 else (3, "ms") if short >= Decimal("0.001") else (6, "µs")
    return f"{plain(short.scaleb(scale))} {unit}"


def threshold(rule: PointsRule, step: PointsStep, scoring: Scoring) -> str:
    at = plain(step.at)
    bound = {
        "time": f"{at} s or less",
        "score": f"{at} {scoring.unit} or more" if scoring.unit else f"a score of {at} or more",
        "ratio": f"at most {at} × the reference's time",
        "speedup": f"at least {at} × the reference's speed",
    }
    return f"{count(step.points)} for {bound[rule.measure]}"


def terms(rule: PointsRule, scoring: Scoring) -> str:
    """What the rule gives, without the cases that it is for."""
    if rule.form == "right":
        return f"{count(rule.most)} for being right"
    if rule.form == "share":
        return f"{count(rule.most)} × the share of the cases that are right"
    if rule.form == "thresholds":
        return "; ".join(threshold(rule, step, scoring) for step in rule.steps)
    whose, most = WHOSE[rule.to], plain(rule.most)
    within = whose if rule.full_within == 1 else f"{plain(rule.full_within)} × {whose}"
    said = f"{count(rule.most)} within {within}, else {most} × {whose} ÷ yours"
    return said + (f"; none beyond {plain(rule.none_beyond)} × that time" if rule.none_beyond else "")


def scope(rule: PointsRule) -> str:
    names = ", ".join(rule.cases)
    if rule.per == "problem":
        return f"The cases {names}" if names else "The whole problem"
    return f"The case {names}" if len(rule.cases) == 1 else f"Each of {names}" if names else "Each case"


def rule_in_words(rule: PointsRule, scoring: Scoring) -> str:
    return (f"{scope(rule)}: " if scoring.has_cases else "") + f"{terms(rule, scoring)}."


def reason(line: Line, scoring: Scoring) -> str:
    """What the entry did, as far as the line's rule cares."""
    if line.rule.form == "share":
        return "{} of {} right.".format(*line.passed)
    if line.verdict != ACCEPTED or not line.seconds:
        return f"{Verdict(line.verdict).label}." if line.verdict else "Not run."
    if line.rule.form == "right":
        return "Right."
    if line.lacks_reference:
        return "The reference's time is not known. Ask the organiser to rejudge this entry."
    took = time(line.seconds)
    if line.basis_seconds:
        said = f"{took}, and {WHOSE[line.rule.basis]} is {time(line.basis_seconds, is_target=True)}."
        own, basis = Decimal(str(line.seconds)), Decimal(str(line.basis_seconds))
        if line.rule.form == "thresholds" and line.rule.measure == "speedup":
            return f"{said} The entry is {plain(Context(3, ROUND_FLOOR).divide(basis, own))} × as fast."
        return f"{said} The entry takes {plain(Context(3, ROUND_CEILING).divide(own, basis))} × as long."
    if line.rule.measure == "score" and (work := scoring.work(line.case)):
        score = Context(4, ROUND_FLOOR).divide(Decimal(str(work)), Decimal(str(line.seconds)))
        return f"{took}, which is {plain(score)} {scoring.unit}."
    return f"{took}."


def step(line: Line) -> str:
    """The time that the line's next step needs, if it has one."""
    if not line.target:
        return ""
    return f"{time(line.target.seconds, is_target=True)} would earn {count(line.target.points)}."


def next_step(award: Award) -> str:
    """What to mend first, or else the step that needs the least speed-up. Empty if nothing can be gained."""
    missed = [line for line in award.lines if line.points < line.rule.most]
    if failed := [line for line in missed if line.verdict != ACCEPTED]:
        case = next((line.case for line in failed if line.case and line.verdict), None)
        return f"Get the case {case} right." if case else "Get every input right."
    steps = [(Decimal(str(line.seconds)) / line.target.seconds, line) for line in missed if line.target]
    if not steps:
        return ""
    line = min(steps, key=lambda pair: pair[0])[1]
    assert line.target
    gain, where = line.target.points - line.points, f" in the case {line.case}" if line.case else ""
    return f"A time of {time(line.target.seconds, is_target=True)}{where} would add {count(gain)}."
