"""Turn a table's rows into people, and name the row of whatever is wrong."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from accounts.roster_reader import cells, encodings, headings, tables
from accounts.roster_reader.errors import RosterError
from accounts.roster_reader.layout import NAME_FIELDS, Layout, find_layout

MAX_BYTES = 5_000_000
MAX_PROBLEMS = 1000
MAX_NOTES = 100

_READERS: dict[str, Callable[[str], str]] = {
    "name": cells.name,
    "email": cells.email,
    "team": partial(cells.text, what="team"),
    "role": cells.role,
    "student_id": cells.student_id,
    "cluster_username": cells.cluster_username,
    "affiliation": partial(cells.text, what="affiliation"),
}
_UNIQUE = {"email": "email address", "student_id": "student id", "cluster_username": "cluster user name"}
_REMARK = re.compile(
    r"#|```|[-=:_ |+]+$|(?:grand |sub)?total\b|(?:count|sum|summe|gesamt|notes?|source)\s*(?:[:\d]|$)"
    r"|合?計(?![^\W\d])|\(?\d+ (?:people|persons|participants|students|rows|records|entries)\b"
    r"|(?:generated|exported|printed|updated|last updated|end of)\b|page \d|points possible",
    re.IGNORECASE,
)
_SIGNED_FOOTER = re.compile(
    r"(?:generated|exported|printed|downloaded|(?:last )?updated) (?:by|on|at)\b", re.I
)
_FAMILY_FIRST = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


@dataclass(frozen=True)
class RosterEntry:
    row: int
    name: str
    email: str
    """In lower case."""
    team: str = ""
    role: str = ""
    """Empty, or one of participant, juror, site_admin and organiser."""
    student_id: str = ""
    cluster_username: str = ""
    affiliation: str = ""


@dataclass(frozen=True)
class Problem:
    row: int
    message: str

    def __str__(self) -> str:
        return f"Row {self.row}: {self.message}"


@dataclass
class Roster:
    people: list[RosterEntry] = field(default_factory=list)
    """The rows that have no problem."""
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ambiguous: bool = False
    """The encoding, sheet or a column was a guess. The notes say which."""


def read_roster(data: bytes, *, encoding: str | None = None, sheet: str | None = None) -> Roster:
    """Read what can be read, or raise RosterError. `encoding` and `sheet` settle an ambiguous file."""
    if len(data) > MAX_BYTES:
        raise RosterError(f"The roster is larger than the limit of {MAX_BYTES // 10**6} MB.")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise RosterError("This is an old .xls workbook, or has a password. Save it as plain .xlsx or CSV.")
    if data.startswith((b"%PDF", b"\x1f\x8b", b"\x89PNG", b"\xff\xd8\xff", b"{\\rtf")):
        raise RosterError("This is not a spreadsheet. Save the roster as .xlsx or CSV.")
    roster = Roster()
    layout = _sheet(data, sheet, roster) if data.startswith(b"PK\x03\x04") else _text(data, encoding, roster)
    if not layout.table.rows:
        raise RosterError("The roster is empty.")
    if "email" not in layout.columns:
        raise RosterError("No column of email addresses was found. Head the columns 'name' and 'email'.")
    roster.notes += layout.notes
    if hidden := layout.table.hidden_rows:
        roster.notes.append(f"Rows that are hidden or filtered out were read too: {_listed(hidden)}.")
    roster.ambiguous |= layout.ambiguous
    _read_rows(layout, roster)
    _unify_teams(roster)
    if len(roster.notes) > MAX_NOTES:
        roster.notes[MAX_NOTES:] = [f"Notes that are not shown: {len(roster.notes) - MAX_NOTES:,}."]
    if not roster.people and not roster.problems:
        raise RosterError("The roster has headings, but no people under them.")
    if not roster.people and not NAME_FIELDS & layout.columns.keys():
        raise RosterError("No column of names was found. Head the columns 'name' and 'email'.")
    return roster


def _sheet(data: bytes, wanted: str | None, roster: Roster) -> Layout:
    layouts = [find_layout(table) for table in tables.from_workbook(data) if wanted in (None, table.sheet)]
    if not layouts:
        raise RosterError("The workbook has no such sheet, or it is hidden.")
    listing = [
        each for each in layouts if "email" in each.columns and max(each.table.rows) > each.heading_row
    ]
    listing.sort(key=lambda each: not each.heading_row)
    # A cover sheet with the teacher's address on it is no rival to a table with headings.
    rivals = [each for each in listing if bool(each.heading_row) == bool(listing[0].heading_row)]
    if len(rivals) > 1:
        names = ", ".join(f"'{each.table.sheet}'" for each in rivals)
        roster.notes.append(f"Several sheets list people: {names}. Only the first was read.")
        roster.ambiguous = True
    return (listing or sorted(layouts, key=lambda each: (-len(each.columns), not each.table.rows)))[0]


def _text(data: bytes, encoding: str | None, roster: Roster) -> Layout:
    decoded = encodings.decode(data, encoding)
    if decoded.guess:
        rivals = f", though it could be {' or '.join(decoded.rivals)}" if decoded.rivals else ""
        roster.notes.append(
            f"The file is not in Unicode, and was read as {decoded.guess}{rivals}. "
            f"Check the names. If they look wrong: {encodings.SAVE_AS_UTF8}"
        )
        roster.ambiguous |= not decoded.certain
    if re.match(r"\s*<(?:!doctype|html|table|meta|\?xml)", decoded.text, re.IGNORECASE):
        raise RosterError("This is a web page or XML. Open it in a spreadsheet, and save it as .xlsx or CSV.")
    layout = _best_layout(tables.from_text(decoded.text))
    is_clear = len(layout.columns) > 1 and (layout.heading_row or not layout.ambiguous)
    if is_clear or not re.search("[@＠]", decoded.text):
        return layout
    layout = _best_layout([layout.table, *tables.from_loose_text(decoded.text, layout.table)])
    # With no headings and only spaces between them, the words before an address need not be a name.
    layout.ambiguous |= layout.table.separator == " " and not layout.heading_row
    return layout


def _best_layout(readings: list[tables.Table]) -> Layout:
    layouts = map(find_layout, readings)
    return max(layouts, key=lambda each: ("email" in each.columns, len(each.columns), -each.ambiguous))


def _read_rows(layout: Layout, roster: Roster) -> None:
    seen: dict[tuple[str, str], RosterEntry] = {}
    skipped: list[int] = []
    commented: list[int] = []
    repeats = []
    started = bool(layout.heading_row)
    for number, row in layout.table.rows.items():
        if number <= layout.heading_row:
            continue
        if len(roster.problems) >= MAX_PROBLEMS:
            roster.notes.append(f"Reading stopped at row {number}, after {MAX_PROBLEMS} problems.")
            break
        values = _values(layout, row)
        started = started or any(cells.ADDRESS.search(cell) for cell in row) or "@" in values["email"]
        if _repeats_headings(layout, values):
            continue
        if not started or _is_remark(row, values):
            is_person = cells.tidy(" ".join(row)).startswith("# ") and any(map(cells.ADDRESS.search, row))
            (commented if is_person else skipped).append(number)
            continue
        fields, faults = {}, _shape_faults(layout, row)
        for name, reader in () if faults else _READERS.items():
            try:
                fields[name] = reader(values.get(name, ""))
            except cells.CellError as error:
                faults.append(str(error))
        if faults:
            roster.problems += [Problem(number, fault) for fault in faults]
        elif earlier := _add(RosterEntry(number, **fields), seen, roster):
            repeats.append(f"Row {number} repeats row {earlier.row}, and counts once.")
    if skipped:
        roster.notes.append(f"Rows that name no person were skipped: {_listed(skipped)}.")
    if commented:
        roster.notes.append(f"Rows that start with '# ' were skipped as comments: {_listed(commented)}.")
    roster.notes += repeats  # Last, since they may be too many to show.


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers[:20])) + (" and more" if numbers[20:] else "")


def _values(layout: Layout, row: list[str]) -> dict[str, str]:
    values = {name: cells.tidy(row[i]) if i < len(row) else "" for name, i in layout.columns.items()}
    mailbox_name, values["email"] = cells.split_mailbox(values["email"])
    whole, given, family = (values.get(name, "") for name in ("name", "given_name", "family_name"))
    # Beside "Vorname", "Name" is the family name. Beside "Surname" it is the given one.
    if given and "family_name" not in values and not _contains(whole, given):
        whole, family = "", whole
    elif family and "given_name" not in values and not _contains(whole, family):
        whole, given = "", whole
    family = f"{family} {values.get('second_family_name', '')}".strip()
    parts = [given, values.get("middle_name", ""), family]
    joined = " ".join(filter(None, parts[::-1] if _FAMILY_FIRST.match(family) else parts))
    return values | {"name": whole or joined or mailbox_name}


def _contains(whole: str, part: str) -> bool:
    if whole == part:  # As in Li Li. A whole name would have both.
        return False
    return part in whole if _FAMILY_FIRST.match(part) else f" {part} " in f" {whole.replace(',', ' ')} "


def _repeats_headings(layout: Layout, values: dict[str, str]) -> bool:
    if not layout.heading_row or (headings.field_of(values["email"]) or [""])[0] != "email":
        return False
    # Beside a person's name, "Email" is a link's text or "no email yet".
    names = [values[name] for name in ("given_name", "family_name") if values.get(name)] or [values["name"]]
    return (
        not values["name"]
        or values["name"] in map(cells.tidy, layout.headings)
        or any(map(headings.field_of, names))
    )


def _is_remark(row: list[str], values: dict[str, str]) -> bool:
    """Tell a total, a comment or a template's numbered blank from a person whose address is missing."""
    line = cells.tidy(" ".join(row))
    if "@" in line or "＠" in line:
        return line.startswith("# ") or bool(_SIGNED_FOOTER.match(line))
    personal = (values.get(name) for name in ("name", "email", "student_id", "cluster_username"))
    return not any(personal) or bool(_REMARK.match(line))


def _shape_faults(layout: Layout, row: list[str]) -> list[str]:
    separator = layout.table.separator
    if not separator:
        return []
    lines = (line for cell in row if "\n" in cell or "\r" in cell for line in cell.splitlines())
    if any(cells.ADDRESS.search(line) and line.count(separator) >= len(layout.columns) - 1 for line in lines):
        return ["A quotation mark is not closed, so the rows after it were taken for part of this one."]
    if separator == " " and layout.heading_row and len(row) != len(layout.headings):
        return ["The cells don't line up with the headings. Save the table as .xlsx or CSV."]
    if layout.heading_row and any(map(str.strip, row[len(layout.headings) :])):
        return [f"There are more cells than headings. Put quotes round a value that contains {separator!r}."]
    return []


def _add(entry: RosterEntry, seen: dict[tuple[str, str], RosterEntry], roster: Roster) -> RosterEntry | None:
    """Add the person or a problem, or return the earlier entry that this one only repeats."""
    keys = [(name, value) for name in _UNIQUE if (value := getattr(entry, name))]
    for key in keys:
        if earlier := seen.get(key):
            if replace(entry, row=earlier.row) == earlier:
                return earlier
            message = f"Row {earlier.row} has the same {_UNIQUE[key[0]]}, but other details."
            roster.problems.append(Problem(entry.row, message))
            return None
    seen.update(dict.fromkeys(keys, entry))
    roster.people.append(entry)
    return None


def _unify_teams(roster: Roster) -> None:
    """Typing 'tiles' for 'Tiles' must not found a second team."""
    spellings: dict[str, str] = {}
    for index, entry in enumerate(roster.people):
        folded = unicodedata.normalize("NFKC", entry.team).casefold()
        first = spellings.setdefault(folded.rstrip(".") or folded, entry.team)
        if first != entry.team:
            roster.people[index] = replace(entry, team=first)
            roster.notes.append(f"Row {entry.row}: the team '{entry.team}' was read as '{first}'.")
