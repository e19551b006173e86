"""From a file's bytes to its people: find the table, assign its columns, and read its rows."""

import re
from collections.abc import Iterable, Mapping

from accounts.formats import decoding
from accounts.formats.messages import listed
from accounts.formats.roster import cells, headings, lms, rows, tables
from accounts.formats.roster.columns import ColumnReview
from accounts.formats.roster.errors import RosterError
from accounts.formats.roster.layout import NAME_FIELDS, Layout, find_layout
from accounts.formats.roster.people import read_people
from accounts.formats.roster.records import IncompleteRoster, Roster

MAX_BYTES = 5_000_000

# UTF-16 without its mark, and ISO-2022-JP, can be valid UTF-8 and still not be text in it.
_NOT_TEXT = re.compile(r"[^\0]\0[^\0]\0[^\0]\0|\x1b\$B")


def parse_columns(choices: Iterable[str]) -> dict[str, str]:
    """Read choices that are written COLUMN=FIELD, as the command and the API take them."""
    parts = [choice.rpartition("=") for choice in choices]
    if faults := [f"Write '{name[:60]}' as COLUMN=FIELD." for column, _, name in parts if not column]:
        raise RosterError(" ".join(faults))
    return {column: name.strip() for column, _, name in parts}


def read_roster(
    data: bytes,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    columns: Mapping[str, str] | None = None,
    mail_domain: str | None = None,
) -> Roster:
    """Read what can be read, or raise RosterError, or one of the two errors of `decoding`.

    `columns` gives the field of some columns, by heading or number.
    `mail_domain` makes addresses of user names.
    """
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
    faults = layout.choose(columns or {})
    domain = (mail_domain or "").strip().removeprefix("@")
    try:
        domain = domain and cells.email(f"a@{domain}").removeprefix("a@")
    except cells.CellError:
        faults.append(f"'{domain[:80]}' is not a mail domain, such as example.edu.")
    if domain and layout.login is not None and layout.login not in layout.columns.values():
        layout.columns.setdefault("email", layout.login)
    _describe(layout, roster)
    causes = _missing_columns(layout, domain)
    if faults:
        raise IncompleteRoster([*faults, *causes.values()], roster)
    if causes.keys() != {"name", "email"}:  # A file with neither may be a secret, so it is not quoted.
        read_people(layout, roster, domain, lacking=causes.keys())
    if causes:
        raise IncompleteRoster(list(causes.values()), roster)
    if not roster.people and not roster.problems:
        raise IncompleteRoster(["The roster has headings, but no people under them to import."], roster)
    return roster


def _sheet(data: bytes, wanted: str | None, roster: Roster) -> Layout:
    layouts = [find_layout(table) for table in tables.from_workbook(data) if wanted in (None, table.sheet)]
    if not layouts:
        raise RosterError("The workbook has no such sheet, or it is hidden.")
    with_people = [
        each
        for each in layouts
        if ("email" in each.columns or _has_user_names(each)) and max(each.table.rows) > each.heading_row
    ]
    with_people.sort(key=lambda each: (not each.heading_row, "email" not in each.columns))
    # A cover sheet with the teacher's address must not compete with a table that has headings.
    rivals = [each for each in with_people if bool(each.heading_row) == bool(with_people[0].heading_row)]
    if len(rivals) > 1:
        names = ", ".join(f"'{each.table.sheet}'" for each in rivals)
        roster.doubts.append(f"Several sheets list people: {names}. Only the first was read.")
    return (with_people or sorted(layouts, key=lambda each: (-len(each.columns), not each.table.rows)))[0]


def _text(data: bytes, encoding: str | None, roster: Roster) -> Layout:
    try:
        text = decoding.decode(data, encoding).replace("\ufeff", "")
    except decoding.Undecodable as error:
        if data.startswith(decoding.BYTE_ORDER_MARKS):
            raise RosterError(f"{error} The file is cut short or damaged. Save it again.") from None
        raise
    if odd := _NOT_TEXT.search(text):
        raise decoding.Undecodable(encoding or "utf-8", text.count("\n", 0, odd.start()) + 1)
    if re.match(r"\s*<(?:!doctype|html|table|meta|\?xml)", text, re.IGNORECASE):
        raise RosterError("This is a web page or XML. Open it in a spreadsheet, and save it as .xlsx or CSV.")
    layout = _best_layout(tables.from_text(text))
    is_clear = len(layout.columns) > 1 and (layout.heading_row or not layout.guesses)
    if is_clear or not re.search("[@＠]", text):
        return layout
    layout = _best_layout([layout.table, *tables.from_loose_text(text, layout.table)])
    if layout.table.separator == " " and not layout.heading_row and "name" in layout.columns:
        layout.guesses[layout.columns["name"]] = "The words before each address were taken for the name."
    return layout


def _best_layout(readings: list[tables.Table]) -> Layout:
    layouts = map(find_layout, readings)
    return max(layouts, key=lambda each: ("email" in each.columns, len(each.columns), -len(each.guesses)))


def _has_user_names(layout: Layout) -> bool:
    return layout.login is not None or "cluster_username" in layout.columns


def _describe(layout: Layout, roster: Roster) -> None:
    review = ColumnReview(layout)
    review.find_role_and_status()
    roster.columns = review.columns()
    roster.doubts += [column.doubt for column in roster.columns if column.doubt]
    unused = [each.number - 1 for each in roster.columns if each.field == headings.UNUSED and not each.doubt]
    if kept := [column for column in unused if column in lms.columns(layout.headings).values()]:
        titles = listed(list(map(layout.title, kept)))
        roster.remarks.append(f"These columns are kept only for the gradebook: {titles}.")
    if unused := [column for column in unused if column not in kept]:
        roster.remarks.append(f"These columns are not used: {listed(list(map(layout.title, unused)))}.")
    if missed := layout.missed_rows:
        # A single address may be the teacher's, in a title. Several are probably participants.
        notes = roster.doubts if len(missed) > 1 else roster.remarks
        notes.append(f"Addresses above the headings were not read: row {listed(missed)}.")
    if hidden := layout.table.hidden_rows:
        roster.remarks.append(f"Rows that are hidden or filtered out were read too: {listed(hidden)}.")


def _missing_columns(layout: Layout, domain: str) -> dict[str, str]:
    """Return a message for each required field that has no column."""
    causes = {}
    if "email" not in layout.columns and not (domain and "cluster_username" in layout.columns):
        user = layout.columns.get("cluster_username") if layout.login is None else layout.login
        causes["email"] = "No column of email addresses was found. " + (
            "Head it 'email' or choose it. If the roster has only user names, give a mail domain too."
            if user is None
            else f"Give a mail domain to make them from the user names in {layout.title(user)}."
        )
    if not NAME_FIELDS & layout.columns.keys() and not any(
        rows.values(layout, row)["name"] for row in layout.table.rows.values() if "email" in layout.columns
    ):
        causes["name"] = "No column of names was found. Head it 'name' or choose it."
    return causes
