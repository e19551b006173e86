"""Say which column became which field, and which of those choices are in doubt."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from accounts.formats.roster import headings, rows, unused, words
from accounts.formats.roster.cells import tidy
from accounts.formats.roster.headings import FIELDS, UNUSED
from accounts.formats.roster.layout import NAME_FIELDS, Layout, is_address

_ROWS_SAMPLED = 2500  # This is more than one import accepts.
_EXAMPLES = 3


@dataclass(frozen=True)
class Column:
    number: int
    heading: str
    field: str
    """One of FIELDS, or UNUSED."""
    examples: list[str]
    doubt: str = ""


class ColumnReview:
    """A table's values by column, from the rows that look like people."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        below = (row for number, row in layout.table.rows.items() if number > layout.heading_row)
        sample = list(itertools.islice(below, _ROWS_SAMPLED))
        addressed = [row for row in sample if any(map(is_address, row))]
        self.rows = addressed or [row for row in sample if not rows.is_remark(row, rows.values(layout, row))]
        self.heading_fields = {
            i: found[0] for i, found in enumerate(headings.fields_of(layout.headings)) if found
        }
        self.values = [
            [tidy(row[column][:400]) if column < len(row) else "" for row in self.rows]
            for column in range(layout.width())
        ]

    def find_role_and_status(self) -> None:
        """Find the columns that mark staff and dropped students by their values, whatever their headings."""
        layout = self.layout
        status = layout.columns.get("status")
        if status is not None and status not in layout.confirmed and not self._is_status(status):
            del layout.columns["status"]
        for column in self._unused():
            if column in layout.confirmed or headings.is_unrelated(layout.heading(column)):
                continue
            present = set(filter(None, self.values[column]))
            roles = set(map(words.role, present)) if len(present) < 10 else set()
            if roles == {"participant", words.STAFF} and "role" not in layout.columns:
                layout.columns["role"] = column
            elif self._drops_someone(column):
                status = layout.columns.get("status")
                if status is None or not (status in layout.confirmed or self._drops_someone(status)):
                    layout.columns["status"] = column

    def columns(self) -> list[Column]:
        layout = self.layout
        fields = {column: name for name, column in layout.columns.items()}
        read = [rows.values(layout, row) for row in self.rows]
        is_own = headings.is_own_export(layout.headings)
        found = []
        for column, values in enumerate(self.values):
            if not (layout.heading(column) or any(values) or column in fields):
                continue
            is_sure = column in layout.confirmed or is_own
            doubts = [*self._half_name(column), *(() if is_sure else self._doubts(column, read))]
            examples = [value[:60] for value in dict.fromkeys(values) if value][:_EXAMPLES]
            name = fields.get(column, UNUSED)
            found.append(Column(column + 1, layout.heading(column)[:100], name, examples, " ".join(doubts)))
        return found

    def _unused(self) -> list[int]:
        return [column for column in range(len(self.values)) if column not in self.layout.columns.values()]

    def _is_status(self, column: int) -> bool:
        """A "Status" may be a role, and "State" and "Registration" often hold other things."""
        heading = self.layout.heading(column)
        present = set(filter(None, self.values[column]))
        if present and all(map(words.role, present)):
            return False
        if words.fold(heading) not in ("state", "estado", "stato", "registration", "availability"):
            return True
        return any(
            len(value) > 1 and words.is_enrolled(value, "") is not None for value in self.values[column]
        )

    def _drops_someone(self, column: int) -> bool:
        heading, present = self.layout.heading(column), set(self.values[column])
        if self.heading_fields.get(column) == "status" and self._is_status(column):
            return any(words.is_enrolled(value, heading) is False for value in present)
        return any(value.casefold() in words.DROPPED for value in present)

    def _half_name(self, column: int) -> Iterator[str]:
        have = NAME_FIELDS & self.layout.columns.keys()
        if len(have) == 1 and (name := have.pop()) != "name" and self.layout.columns[name] == column:
            title = self.layout.title(column)
            yield f"Only half of each name was found: {title} is the {FIELDS[name].lower()}."

    def _doubts(self, column: int, read: list[dict[str, str]]) -> Iterator[str]:
        layout, title = self.layout, self.layout.title(column)
        if column in layout.guesses:
            yield layout.guesses[column]
        elif column == layout.columns.get("status"):
            present = [value for value in dict.fromkeys(self.values[column]) if value]
            unknown = [value for value in present if words.is_enrolled(value, layout.heading(column)) is None]
            if unknown and len(set(self.values[column])) > 1:
                listed = ", ".join(f"'{value[:40]}'" for value in unknown[:5])
                yield f"People whose {title} is {listed} were taken to be enrolled."
        elif column not in layout.columns.values():
            pairs = zip(self.values[column], read, strict=True)
            cells = [(value, row) for value, row in pairs if value and not words.is_nothing(value)]
            if self._drops_someone(column):
                yield f"{title[0].upper()}{title[1:]} is not used, but may say who has dropped out."
            elif lost := unused.may_hold(layout, column, self.heading_fields.get(column), cells):
                yield f"{title[0].upper()}{title[1:]} is not used, but may hold {' or '.join(lost)}."
