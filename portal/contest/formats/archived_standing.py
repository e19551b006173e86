"""The standing's part of a results archive: writing it, and working it out again from the samples."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any

from portal.contest.formats import lateness, scoring, standing
from portal.contest.formats.points import ACCEPTED, ZERO, Facts, Scheme, plain
from portal.contest.formats.standing import Entry, MarkedReport, Tally, Terms, Work

Json = dict[str, Any]


class Disagreement(Exception):
    """What the archive states doesn't follow from its facts."""


def written(tally: Tally, teams: Mapping[int, int]) -> Json:
    """`teams` gives the archive's own numbers. Points are text, which keeps them exact."""
    problems = [
        {
            "name": name,
            **column.terms.scheme.stored(),
            "report_worth": plain(column.terms.report_worth),
            "reports": sorted(
                (
                    {
                        "team": teams[team],
                        "days_late": cell.report.days_late,
                        "points": plain(cell.report.points),
                    }
                    for team, cell in column.cells.items()
                    if cell.report
                ),
                key=lambda report: report["team"],
            ),
        }
        for name, column in tally.columns.items()
    ]
    rows = (row | {"team": teams[row["team"]]} for row in _rows(tally))
    return {
        "late_policy": dataclasses.asdict(tally.policy),
        "problems": problems,
        "rows": sorted(rows, key=lambda row: (row["rank"], row["team"])),
    }


def days_late(problem: Json, entry: Json, zone: tzinfo) -> int:
    """Extensions are private, so the days are stated. They can be fewer than the dates give, but no more."""
    due_at, received_at = map(datetime.fromisoformat, (problem["due_at"], entry["received_at"]))
    days, most = entry["days_late"], lateness.days_late(due_at, received_at, zone)
    if type(days) is not int or not 0 <= days <= most:
        raise Disagreement(f"Entry {entry['id']} is not {days} days late by its problem's dates.")
    return days


def verified(stated: Json, problems: list[Json], teams: Mapping[int, Json]) -> Json:
    """The entries' verdicts and days late must have been checked."""
    by_name = {problem["name"]: problem for problem in problems}
    names = [terms["name"] for terms in stated["problems"]]
    if len(set(names)) != len(names):
        raise Disagreement("The standing lists a problem twice.")
    policy = lateness.Policy(**stated["late_policy"])
    if not (0 <= policy.days <= lateness.MOST_DAYS and 0 <= policy.percent <= 100):
        raise ValueError("the cost of lateness is out of range")
    disqualified = frozenset(key for key, team in teams.items() if team["disqualified"])
    work = [_work(terms, by_name[terms["name"]]) for terms in stated["problems"]]
    rows = _rows(standing.tally(policy, work, disqualified))
    computed, claimed = ({row["team"]: row for row in each} for each in (rows, stated["rows"]))
    if len(claimed) != len(stated["rows"]):
        raise Disagreement("The standing lists a team twice.")
    for team in computed | claimed:
        if computed.get(team) != claimed.get(team):
            said, found = (_in_words(side.get(team)) for side in (claimed, computed))
            raise Disagreement(f"Standing: {teams[team]['name']} has {said}, but the samples give {found}.")
    return {
        "problems": [str(name) for name in names],
        "rows": [
            {
                "rank": row["rank"],
                "team": str(teams[row["team"]]["name"]),
                "total": float(row["total"]),
                "points": {name: float(points) for name, points in row["points"].items()},
            }
            for row in sorted(rows, key=lambda row: (row["rank"], row["team"]))
        ],
    }


def _rows(tally: Tally) -> list[Json]:
    return [
        {
            "rank": place.rank,
            "team": place.key,
            "total": plain(tally.totals[place.key]),
            "points": {name: plain(points) for name, points in tally.points_of(place.key).items()},
        }
        for place in tally.places()
    ]


def _work(stated: Json, problem: Json) -> Work:
    cases = scoring.Scoring.read(problem.get("scoring"))
    terms = Terms(
        stated["name"], Scheme.read({"rules": stated["rules"]}), cases, Decimal(stated["report_worth"])
    )
    entries = defaultdict(list)
    for entry in problem["entries"]:
        if result := entry["replaced_results"][-1] if entry.get("not_rejudged") else entry["result"]:
            received_at = datetime.fromisoformat(entry["received_at"])
            facts = _facts(result, cases)
            entries[entry["team"]].append(Entry(entry["id"], received_at, entry.get("days_late", 0), facts))
    reports = {
        one["team"]: MarkedReport(one["days_late"], Decimal(one["points"])) for one in stated["reports"]
    }
    if len(reports) != len(stated["reports"]) or not all(
        one.days_late >= 0 and ZERO <= one.points <= terms.report_worth for one in reports.values()
    ):
        raise Disagreement(f"{terms.name}: a report is listed twice, or has points that it can't have.")
    return Work(terms, {team: standing.shortlist(own) for team, own in entries.items()}, reports)


def _facts(result: Json, cases: scoring.Scoring) -> Facts:
    reference = result.get("validated_reference", {}) | scoring.medians(result["reference_rounds"])
    is_accepted = result["verdict"] == ACCEPTED
    is_compared = is_accepted and all(case.name in reference for case in cases.cases)
    return Facts(
        result["verdict"],
        cases.seconds(result["rounds"]) if is_accepted else None,
        cases.combined([reference[case.name] for case in cases.cases]) if is_compared else None,
        cases.case_facts(result["rounds"], reference),
    )


def _in_words(row: Json | None) -> str:
    if row is None:
        return "no rank"
    parts = ", ".join(f"{name} {points}" for name, points in row["points"].items())
    return f"rank {row['rank']} with {row['total']} points ({parts})"
