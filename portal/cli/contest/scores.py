"""Tables that have a column of scores only if the problem has a unit."""

from collections.abc import Sequence
from typing import Any

from portal.cli import output

CONTENDERS = (
    "Contenders' times are from further rounds, which alone order them. They don't compare with others'."
)
COLUMN = "SCORE"


def print_table(headings: list[str], rows: Sequence[Sequence[Any]], unit: str | None, *, empty: str) -> None:
    """`headings` has COLUMN, which is printed as the unit where that is known."""
    at = headings.index(COLUMN)
    is_shown = any(row[at] for row in rows)

    def line(cells: Sequence[Any], score: str | None) -> list[Any]:
        return [*cells[:at], *([score] if is_shown else []), *cells[at + 1 :]]

    lines = [line(row, row[at] and f"{row[at]:.6g}") for row in rows]
    output.print_table(line(headings, output.printable(unit or COLUMN)), lines, empty=empty)
