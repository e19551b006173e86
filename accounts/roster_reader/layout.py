"""Find a table's heading row, and which column holds what."""

import itertools
import re
from dataclasses import dataclass, field

from accounts.roster_reader import headings
from accounts.roster_reader.cells import ADDRESS, tidy
from accounts.roster_reader.tables import MAX_COLUMNS, Table

NAME_FIELDS = {"name", "given_name", "family_name"}
_ROWS_SEARCHED = 60


@dataclass
class Layout:
    table: Table
    heading_row: int = 0
    """0 where the table has no headings."""
    headings: list[str] = field(default_factory=list)
    columns: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    ambiguous: bool = False

    def title(self, column: int) -> str:
        heading = tidy(self.headings[column])[:60] if column < len(self.headings) else ""
        return f"'{heading}'" if heading else f"column {column + 1}"


def find_layout(table: Table) -> Layout:
    top = {
        number: cells[:MAX_COLUMNS] for number, cells in itertools.islice(table.rows.items(), _ROWS_SEARCHED)
    }
    layout = Layout(table)
    best = 0
    for number, cells in top.items():
        # A heading may stand over two rows, as "Name" does over "First" and "Last".
        above = top.get(number - 1, [])
        if _has_address(cells):
            continue
        if not _has_address(above):
            pairs = itertools.zip_longest(cells, above, fillvalue="")
            cells = [cell if cell.strip() or not headings.field_of(upper) else upper for cell, upper in pairs]
        own = {found[0] for cell in top[number] if (found := headings.field_of(cell))}
        fields = {found[0] for cell in cells if (found := headings.field_of(cell))}
        if own and fields & {"email", *NAME_FIELDS} and len(fields) > best:
            best, layout.heading_row, layout.headings = len(fields), number, cells

    body = [cells for number, cells in top.items() if number > layout.heading_row and _has_address(cells)]
    _assign_by_heading(layout, body)
    _assign_by_content(layout, body)
    used = layout.columns.values()
    if unused := [
        layout.title(i) for i, cell in enumerate(layout.headings) if cell.strip() and i not in used
    ]:
        layout.notes.append(f"These columns are not used: {', '.join(unused)}.")
    if missed := [
        number for number, cells in top.items() if number < layout.heading_row and _has_address(cells)
    ]:
        # One may be the teacher's, in a title. More look like people.
        layout.ambiguous |= len(missed) > 1
        rows = ", ".join(map(str, missed))
        layout.notes.append(f"Addresses above the headings were not read: row {rows}.")
    return layout


def _assign_by_heading(layout: Layout, body: list[list[str]]) -> None:
    claims: dict[str, list[tuple[bool, int, int]]] = {}
    for column, heading in enumerate(layout.headings):
        if not (found := headings.field_of(heading)):
            continue
        values = _values(body, column)
        # "Username" holds addresses in a Google form, and "Email sent" holds none.
        if found[0] == "cluster_username" and _has_address(values):
            continue
        if found[0] == "email" and body and not _has_address(values):
            continue
        claims.setdefault(found[0], []).append((not values, found[1], column))
    for name, rivals in claims.items():
        chosen, *others = (column for _, _, column in sorted(rivals))
        layout.columns[name] = chosen
        for other in others:
            same_heading = layout.title(other).casefold() == layout.title(chosen).casefold()
            if (name == "email" or same_heading) and _values(body, other) not in ([], _values(body, chosen)):
                layout.ambiguous = True
                layout.notes.append(
                    f"Both {layout.title(chosen)} (column {chosen + 1}) and {layout.title(other)} "
                    f"(column {other + 1}) could be meant. The former was read; remove the one that is wrong."
                )


def _assign_by_content(layout: Layout, body: list[list[str]]) -> None:
    width = max(map(len, body), default=0)
    free = [column for column in range(width) if column not in layout.columns.values()]
    if "email" not in layout.columns:
        counts = {column: sum(map(_is_address, _values(body, column))) for column in free}
        mostly = [column for column in free if counts[column] * 2 >= len(body)]
        if not mostly:
            return
        layout.columns["email"] = mostly[0]
        if len(mostly) > 1:
            layout.ambiguous = True
            layout.notes.append(
                f"Addresses were taken from {layout.title(mostly[0])}. Head the right one 'email'."
            )
    if NAME_FIELDS & layout.columns.keys():
        return
    if all("<" in value[1:] for value in _values(body, layout.columns["email"])):
        return  # Written as: Name <address>
    wordy = [
        column
        for column in free
        if (values := _values(body, column))
        and not _has_address(values)
        and sum(bool(re.search(r"\d", value)) for value in values) * 2 < len(values)
    ]
    if wordy:
        layout.columns["name"] = wordy[0]
        # With headings that name other things, even the only column left may not hold names.
        layout.ambiguous |= len(wordy) > 1 or bool(layout.heading_row)
        layout.notes.append(
            f"No column is headed 'name', so names were taken from {layout.title(wordy[0])}. "
            "To be sure, start the table with headings such as name, email and team."
        )


def _values(body: list[list[str]], column: int) -> list[str]:
    return [value for cells in body if column < len(cells) and (value := tidy(cells[column]))]


def _is_address(cell: str) -> bool:
    return bool(ADDRESS.search(tidy(cell[:400]).replace("＠", "@").replace("．", ".")))


def _has_address(cells: list[str]) -> bool:
    return any(map(_is_address, cells))
