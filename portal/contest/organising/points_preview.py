"""What today's entries would earn under other rules."""

import dataclasses
from decimal import Decimal
from typing import NamedTuple

from accounts.models import Team
from portal.contest.boards import standing
from portal.contest.formats.points import ZERO, Scheme, rounded
from portal.contest.models import PointsScheme, Problem
from portal.contest.rules.visibility import Audience


class Row(NamedTuple):
    team: Team
    entry: int  # The one that would count.
    seconds: float | None
    before: Decimal
    points: Decimal  # After the cost of lateness, and without the report's.
    lacks_reference: bool


@dataclasses.dataclass(frozen=True)
class Preview:
    most: Decimal
    rows: list[Row]  # Of the teams that have a judged entry, the most points first.

    @property
    def mean(self) -> Decimal:
        return rounded(sum((row.points for row in self.rows), ZERO) / (len(self.rows) or 1))

    @property
    def counts(self) -> dict[str, int]:
        return {
            "full": sum(row.points == self.most for row in self.rows),
            "none": sum(not row.points for row in self.rows),
            "up": sum(row.points > row.before for row in self.rows),
            "down": sum(row.points < row.before for row in self.rows),
            "lacking": sum(row.lacks_reference for row in self.rows),
        }


def of(organiser: Audience, problem: Problem, scheme: Scheme) -> Preview:
    old, new = (
        standing.preview(organiser, problem, each).columns[problem.name]
        for each in (PointsScheme.of(problem), scheme)
    )
    rows = []
    for team in Team.objects.filter(event=problem.event_id, disqualification=None).only("name", "is_sample"):
        cell, was = new.cells.get(team.pk), old.cells.get(team.pk)
        if cell and cell.choice and (entry := cell.counted):
            before = was.choice.counted.points if was and was.choice else ZERO
            lacks = any(line.lacks_reference for line in new.award(team.pk, entry.facts).lines)
            rows.append(Row(team, entry.id, entry.facts.seconds, before, cell.choice.counted.points, lacks))
    rows.sort(key=lambda row: (-row.points, row.seconds is None, row.seconds, row.team.name))
    return Preview(scheme.most(new.terms.scoring), rows)
