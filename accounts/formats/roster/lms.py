"""The ids with which grades go back to the course's own system. The portal has no other use for them."""

import contextlib

from accounts.formats.roster import cells
from accounts.formats.roster.words import fold

# Canvas's exports, each known by one heading: the gradebook, the class roster, the groups and the people.
# Canvas trusts its own id before all others, so a column is taken for that only where there is no doubt.
_CANVAS = {
    "sisloginid": {
        "id": "canvas_id",
        "sisuserid": "sis_user_id",
        "sisloginid": "sis_login_id",
        "section": "section",
    },
    "studentsisid": {"studentid": "canvas_id", "studentsisid": "sis_user_id", "sectionname": "section"},
    "canvasuserid": {
        "canvasuserid": "canvas_id",
        "userid": "sis_user_id",
        "loginid": "sis_login_id",
        "sections": "section",
    },
    "sisid": {"sisid": "sis_user_id", "loginid": "sis_login_id", "section": "section"},
}


def columns(headings: list[str]) -> dict[str, int]:
    folded = [fold(heading) for heading in headings]
    names = next((names for mark, names in _CANVAS.items() if mark in folded), {})
    return {name: folded.index(heading) for heading, name in names.items() if heading in folded}


def ids(columns: dict[str, int], row: list[str], written_email: str, email: str) -> dict[str, str]:
    """An id that is damaged is left out: that must not keep its owner from taking part."""
    found = {}
    for name, column in columns.items():
        value = cells.tidy(row[column]) if column < len(row) else ""
        with contextlib.suppress(cells.CellError):
            found[name] = cells.student_id(value) if name.endswith("_id") else value[: cells.MAX_TEXT_LENGTH]
    if not (found.get("canvas_id", "").isascii() and found.get("canvas_id", "").isdigit()):
        found.pop("canvas_id", None)
    if written_email != email == written_email.lower():  # Moodle may tell capitals apart.
        found["email"] = written_email
    return {name: value for name, value in found.items() if value}
