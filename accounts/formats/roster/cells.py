"""Read one value of a roster. A value that can't be used raises CellError."""

import re
import unicodedata

from accounts.formats import terminal
from accounts.formats.credentials.text import INVISIBLE
from accounts.formats.credentials.wrappings import without_mail_links
from accounts.formats.roster import words

MAX_TEXT_LENGTH = 150
MAX_TEAM_LENGTH = 160

ADDRESS = re.compile(r"[^\s@<>,;]@[^\s@<>,;]+\.\w")
"""Finds what is meant as an address, valid or not."""

_ATOM = r"[a-z0-9!#$%&'*+/=?^_`{|}~-]+"
_LABEL = r"[^\W_](?:(?:[^\W_]|-){0,61}[^\W_])?"
_VALID_ADDRESS = re.compile(rf"{_ATOM}(?:\.{_ATOM})*@(?:{_LABEL}\.)+(?=\D.){_LABEL}")
_NOISE = re.compile(f"{terminal.CODE.pattern}|{INVISIBLE.pattern}|_x000D_")
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|REF!|NAME\?|VALUE!|DIV/0!|NULL!|NUM!|ERROR!)")
_LIST_MARKS = re.compile(r"^(?:[-*•]|\d{1,4}[.)]) |(?: [-–—]|:)$")


class CellError(ValueError):
    pass


def one_line(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _CONTROL.sub(" ", cell)).split())


def tidy(cell: str) -> str:
    """Return one line of NFC text, without what spreadsheets and copying add to it."""
    if not (cell.isascii() and cell.isprintable() and "_x" not in cell):
        cell = one_line(_NOISE.sub("", cell))
    cell = " ".join(cell.split())
    if len(cell) > 2 and cell[0] + cell[-1] in ("''", "“”", "‘’") and cell[0] not in cell[1:-1]:
        return cell[1:-1].strip()  # Quotes that a CSV reader doesn't know as such.
    # ="007" is how exports keep a spreadsheet from dropping the zeros.
    return cell[2:-1].strip() if cell.startswith('="') and cell.endswith('"') else cell


def text(value: str, what: str, limit: int = MAX_TEXT_LENGTH) -> str:
    if len(value) > limit:
        raise CellError(f"The {what} is longer than {limit} characters.")
    if _SPREADSHEET_ERROR.fullmatch(value):
        raise CellError(f"The {what} is the spreadsheet error {value}.")
    return "" if words.is_nothing(value) else value


def team(value: str) -> str:
    return text(value, "team", MAX_TEAM_LENGTH)


def name(value: str) -> str:
    lost = re.search(r"\ufffd|\?\?|\w\?\w|^\?", value)
    value = value if lost else _LIST_MARKS.sub("", text(value, "name"))
    if not value:
        raise CellError("The name is missing.")
    if lost:
        raise CellError(
            f"The name '{value[:80]}' lost letters when it was saved. Save as 'CSV UTF-8' or .xlsx."
        )
    return value


def split_mailbox(value: str) -> tuple[str, str]:
    """Split 'Name <address>', as mail programs copy it. The name is empty for a bare address."""
    if "mailto:" in value:
        value = without_mail_links(value)
    person, bracket, address = value.rstrip(",; ").rpartition("<")
    if bracket and address.endswith(">") and "<" not in person:
        # Words that end in a colon, such as "Cc:", introduce the list.
        return person.rstrip(": ").rpartition(": ")[2].strip("\"' "), address[:-1].strip()
    return "", value


def email(value: str) -> str:
    address = unicodedata.normalize("NFKC", value).lower().replace("’", "'").removeprefix("mailto:")
    address = (
        address.strip(",;() ").removesuffix(".").removeprefix("'")
    )  # An apostrophe marks a cell as text.
    if not address:
        raise CellError("The email address is missing.")
    if address.count("@") > 1:
        raise CellError("There is more than one email address. Give each person a row with one.")
    if len(address) > 254 or not _VALID_ADDRESS.fullmatch(address):
        raise CellError(f"'{value[:80]}' is not a valid email address.")
    return address


def at_domain(value: str, domain: str) -> str:
    """Make an address of a user name, and leave an address as it is."""
    if not domain or re.search("[@＠]", value):
        return value
    user = value.lstrip("'#")
    return "" if not user or words.is_nothing(user) else f"{user}@{domain}"


def role(value: str) -> str:
    """Nothing is guessed here, since a role is a privilege."""
    if not (value := text(value, "role")):
        return ""
    if known := words.role(value):
        return known
    raise CellError(f"'{value}' is not a role. Use participant, juror, site administrator or organiser.")


def student_id(value: str) -> str:
    value = unicodedata.normalize("NFKC", text(value, "student id")).lstrip("'#")  # Brightspace adds the #.
    if re.fullmatch(r"\d(?:[.,]\d+)?[Ee]\+\d+", value):
        raise CellError(f"The student id {value} was rounded by the spreadsheet. Format its column as text.")
    return re.sub(r"^(\d+)[.,]0$", r"\1", value)


def cluster_username(value: str) -> str:
    value = unicodedata.normalize("NFKC", text(value, "cluster user name")).lstrip("'#")
    if value and not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,31}", value):
        raise CellError(f"'{value}' is not a Unix user name: use up to 32 letters, digits, '.', '_' or '-'.")
    return value
