"""Find a table's heading row, and which column holds what."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from accounts.formats.roster import headings, words
from accounts.formats.roster.cells import ADDRESS, tidy
from accounts.formats.roster.headings import FIELDS, LOGIN, UNUSED
from accounts.formats.roster.tables import MAX_COLUMNS, Table

NAME_FIELDS = {"name", "given_name", "family_name"}
NAME_PARTS = {"given_name", "middle_name", "family_name", "second_family_name"}
_ROWS_SEARCHED = 60
_HEADING_LENGTH = 400


@dataclass
class Layout:
    table: Table
    heading_row: int = 0
    """0 where the table has no headings."""
    headings: list[str] = field(default_factory=list)
    columns: dict[str, int] = field(default_factory=dict)
    login: int | None = None
    """A column of campus user names, from which a mail domain makes addresses."""
    guesses: dict[int, str] = field(default_factory=dict)
    """Why a column's field is in doubt."""
    confirmed: set[int] = field(default_factory=set)
    """The columns whose field the organiser has chosen."""
    missed_rows: list[int] = field(default_factory=list)
    """Rows above the headings that have an address."""

    @cached_property
    def is_course_export(self) -> bool:
        return headings.is_course_export(self.headings)

    def heading(self, column: int) -> str:
        return tidy(self.headings[column][:_HEADING_LENGTH]) if column < len(self.headings) else ""

    def title(self, column: int) -> str:
        heading = self.heading(column)[:60]
        return f"'{heading}'" if heading else f"column {column + 1}"

    def width(self) -> int:
        rows = (cells for number, cells in self.table.rows.items() if number >= self.heading_row)
        return len(self.headings) or min(MAX_COLUMNS, max(map(len, rows), default=0))

    def choose(self, choices: Mapping[str, str]) -> list[str]:
        """Apply the organiser's choices for columns, given by heading or number, or return the errors."""
        chosen, faults = {}, []
        for key, name in choices.items():
            found = [i for i in range(self.width()) if key.strip() == str(i + 1)] or [
                i for i in range(self.width()) if self.heading(i).casefold() == tidy(key).casefold()
            ]
            if len(found) != 1:
                faults.append(f"{'Several columns are' if found else 'No column is'} called '{key[:60]}'.")
            if name not in (*FIELDS, UNUSED):
                faults.append(f"'{name[:60]}' is not a field. Use {', '.join(FIELDS)} or {UNUSED}.")
            elif len(found) == 1:
                chosen[found[0]] = name
        for name in FIELDS:
            if len(titles := [self.title(i) for i in chosen if chosen[i] == name]) > 1:
                faults.append(f"Only one column can be the {FIELDS[name].lower()}: {' or '.join(titles)}.")
        if faults:
            return faults
        replaced = set(chosen.values())
        if "name" in replaced and not replaced & NAME_PARTS:
            replaced |= NAME_PARTS
        elif replaced >= NAME_FIELDS - {"name"}:
            replaced.add("name")
        self.confirmed = {*chosen, *(i for name, i in self.columns.items() if name in replaced)}
        self.columns = {name: i for name, i in self.columns.items() if i not in self.confirmed}
        self.columns |= {name: i for i, name in chosen.items() if name != UNUSED}
        return []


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
    if not layout.heading_row:
        _take_unknown_headings(layout, top)

    below = [cells for number, cells in top.items() if number > layout.heading_row]
    body = list(filter(_has_address, below)) or [cells for cells in below if sum(map(bool, cells)) > 1]
    _assign_by_heading(layout, body)
    _assign_addresses(layout, body)
    _assign_names(layout, body)
    layout.missed_rows = [n for n, cells in top.items() if n < layout.heading_row and _has_address(cells)]
    return layout


def _take_unknown_headings(layout: Layout, top: dict[int, list[str]]) -> None:
    """Take a full row just above the first address for the headings, in whatever language."""
    for (number, above), (_, cells) in itertools.pairwise(top.items()):
        if _has_address(above):
            return
        filled = [i for i, cell in enumerate(cells) if cell.strip()]
        is_full = len(above) == len(cells) and all(above[i].strip() for i in filled)
        if _has_address(cells) and len(filled) > 1 and is_full and layout.table.separator != " ":
            layout.heading_row, layout.headings = number, above
            return


def _assign_by_heading(layout: Layout, body: list[list[str]]) -> None:
    candidates: dict[str, list[tuple[bool, int, int]]] = {}
    any_address = any(map(_has_address, body))
    for column, found in enumerate(headings.fields_of(layout.headings)):
        values = _values(body, column)
        if found and _can_hold(found[0], values, any_address):
            candidates.setdefault(found[0], []).append((not values, found[1], column))
    # Of several user names, the one that says least about a cluster is the likeliest to be the campus's.
    if logins := candidates.get(LOGIN) or sorted(candidates.get("cluster_username", []))[1:]:
        layout.login = logins[-1][2]
    layout.columns = {name: min(columns)[2] for name, columns in candidates.items() if name in FIELDS}
    if layout.login is not None and not any_address and not _values(body, layout.columns.get("email", -1)):
        layout.columns.pop("email", None)


def _can_hold(name: str, values: list[str], any_address: bool) -> bool:
    """Check a heading against its values: "Username" may hold addresses, and "Email sent" holds none."""
    if name == "email":
        return _has_address(values) or not (any_address or (values and all(map(words.is_yes_or_no, values))))
    if name in ("cluster_username", LOGIN):
        return not _has_address(values) and sum(" " in value for value in values) * 2 <= len(values)
    if name == "team":
        return all(map(words.is_no_team, values)) or not all(map(words.is_yes_or_no, values))
    return True


def _free(layout: Layout, body: list[list[str]]) -> list[int]:
    width = max(map(len, body), default=0)
    return [column for column in range(width) if column not in layout.columns.values()]


def _assign_addresses(layout: Layout, body: list[list[str]]) -> None:
    if "email" in layout.columns:
        return
    mostly = [
        column
        for column in _free(layout, body)
        if sum(map(is_address, _values(body, column))) * 2 >= len(body)
        and not headings.is_someone_elses(layout.heading(column))
    ]
    if mostly:
        layout.columns["email"] = mostly[0]
    if len(mostly) > 1 and not layout.heading_row:
        layout.guesses[mostly[0]] = f"Addresses were taken from {layout.title(mostly[0])}, as a guess."


def _assign_names(layout: Layout, body: list[list[str]]) -> None:
    have = NAME_FIELDS & layout.columns.keys()
    if "name" in have or len(have) > 1:
        return
    addresses = _values(body, layout.columns.get("email", -1))
    if not have and (all("<" in value[1:] for value in addresses) if addresses else not layout.heading_row):
        return  # Written as "Name <address>", or no roster at all.
    text_columns = [
        column
        for column in _free(layout, body)
        if (values := _values(body, column))
        and not _has_address(values)
        and sum(bool(re.search(r"\d", value)) for value in values) * 2 < len(values)
        and not headings.is_unrelated(layout.heading(column))
        and column != layout.login
    ]
    if have:
        (known,) = have
        (name,) = NAME_FIELDS - {"name", known}
        text_columns = [column for column in text_columns if abs(column - layout.columns[known]) == 1]
    else:
        name = "name"
    if text_columns:
        layout.columns[name] = text_columns[0]
        # With headings that name other things, even the only column left may not hold names.
        if layout.heading_row or len(text_columns) > 1:
            layout.guesses[text_columns[0]] = (
                f"The {FIELDS[name].lower()} was taken from {layout.title(text_columns[0])}, as a guess."
            )


def _values(body: list[list[str]], column: int) -> list[str]:
    return [value for cells in body if 0 <= column < len(cells) and (value := tidy(cells[column]))]


def is_address(cell: str) -> bool:
    return bool(ADDRESS.search(tidy(cell[:400]).replace("＠", "@").replace("．", ".")))


def _has_address(cells: list[str]) -> bool:
    return any(map(is_address, cells))
