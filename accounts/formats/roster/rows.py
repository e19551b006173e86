"""What one row of a table says: a person's fields, a remark, or someone who is left out."""

import re
from collections.abc import Callable
from functools import partial

from accounts.formats.roster import cells, headings, words
from accounts.formats.roster.layout import NAME_FIELDS, Layout

READERS: dict[str, Callable[[str], str]] = {
    "name": cells.name,
    "email": cells.email,
    "team": cells.team,
    "role": cells.role,
    "student_id": cells.student_id,
    "cluster_username": cells.cluster_username,
    "affiliation": partial(cells.text, what="affiliation"),
}
_TEST_STUDENT = re.compile(r"student, test|test student|demo student|.*_previewuser\b.*", re.IGNORECASE)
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


def values(layout: Layout, row: list[str]) -> dict[str, str]:
    found = {name: cells.tidy(row[i]) if i < len(row) else "" for name, i in layout.columns.items()}
    mailbox_name, found["email"] = cells.split_mailbox(found.get("email", ""))
    return found | {"name": _whole_name(found) or mailbox_name}


def _whole_name(found: dict[str, str]) -> str:
    def part(name: str) -> str:
        value = found.get(name, "")
        return "" if value in ("-", "–", ".", "N/A", "n/a") else value  # Fillers for a required name.

    whole, given, family = found.get("name", ""), part("given_name"), part("family_name")
    # Beside "Vorname", "Name" is the family name. Beside "Surname" it is the given one.
    if given and "family_name" not in found and not _contains(whole, given):
        whole, family = "", whole
    elif family and "given_name" not in found and not _contains(whole, family):
        whole, given = "", whole
    elif given and family and not (_contains(whole, family) or _FAMILY_FIRST.match(whole)):
        whole = ""  # It is a nickname, or only one of the two.
    family = f"{family} {part('second_family_name')}".strip()
    parts = [given, part("middle_name"), family]
    return whole or " ".join(filter(None, parts[::-1] if _FAMILY_FIRST.match(family) else parts))


def _contains(whole: str, part: str) -> bool:
    whole, part = whole.casefold(), part.casefold()
    if whole == part:  # As in Li Li. A whole name would have both.
        return False
    return part in whole if _FAMILY_FIRST.match(part) else f" {part} " in f" {whole.replace(',', ' ')} "


def is_half_a_name(layout: Layout, found: dict[str, str]) -> bool:
    """Whether the name is one word where the table suggests more. Some people do have only one name."""
    if " " in found["name"] or not found["name"] or _FAMILY_FIRST.match(found["name"]):
        return False
    if len(NAME_FIELDS & layout.columns.keys()) > 1 or layout.is_course_export:
        return True
    column = layout.columns.get("name")
    return (
        column is not None and column not in layout.confirmed and "prefer" in layout.heading(column).lower()
    )


def why_left_out(layout: Layout, found: dict[str, str]) -> str:
    """Name the cell that shows that this person is not a student of the course, or return nothing."""
    status, role = found.get("status", ""), found.get("role", "")
    if status and words.is_enrolled(status, layout.heading(column := layout.columns["status"])) is False:
        return f"{layout.title(column)} is '{status[:40]}'"
    if role and words.role(role) == words.STAFF:
        return f"{layout.title(layout.columns['role'])} is '{role[:40]}'"
    if _TEST_STUDENT.fullmatch(found["name"]) and layout.is_course_export:
        return "it is the course's test student"
    return ""


def repeats_headings(layout: Layout, found: dict[str, str]) -> bool:
    if not layout.heading_row or (headings.field_of(found["email"]) or [""])[0] != "email":
        return False
    # Beside a person's name, "Email" is a link's text or "no email yet".
    names = [found[name] for name in ("given_name", "family_name") if found.get(name)] or [found["name"]]
    return (
        not found["name"]
        or found["name"] in map(cells.tidy, layout.headings)
        or any(map(headings.field_of, names))
    )


def is_remark(row: list[str], found: dict[str, str]) -> bool:
    """Tell a total, a comment or a template's numbered blank from a person whose address is missing."""
    line = cells.tidy(" ".join(row))
    if "@" in line or "＠" in line:
        return line.startswith("# ") or bool(_SIGNED_FOOTER.match(line))
    if re.match(r"#\w", line) and sum(map(bool, found.values())) > 2:
        return False  # Brightspace starts ids and user names with the mark.
    personal = (found.get(name) for name in ("name", "email", "student_id", "cluster_username"))
    return not any(personal) or bool(_REMARK.match(line))


def shape_faults(layout: Layout, row: list[str]) -> list[str]:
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
