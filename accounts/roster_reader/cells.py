"""Read one value of a roster. A value that can't be used raises CellError."""

import contextlib
import re
import unicodedata

from accounts.credentials.text import INVISIBLE, TERMINAL_COLOUR
from accounts.credentials.wrappings import without_mail_links

MAX_TEXT_LENGTH = 150

ADDRESS = re.compile(r"[^\s@<>,;]@[^\s@<>,;]+\.\w")
"""Finds what is meant as an address, valid or not."""

_ATOM = r"[a-z0-9!#$%&'*+/=?^_`{|}~-]+"
_LABEL = r"[^\W_](?:(?:[^\W_]|-){0,61}[^\W_])?"
_VALID_ADDRESS = re.compile(rf"{_ATOM}(?:\.{_ATOM})*@(?:{_LABEL}\.)+(?=\D.){_LABEL}")
_NOISE = re.compile(f"{TERMINAL_COLOUR.pattern}|{INVISIBLE.pattern}|_x000D_")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|REF!|NAME\?|VALUE!|DIV/0!|NULL!|NUM!|ERROR!)")
_LIST_MARKS = re.compile(r"^(?:[-*•]|\d{1,4}[.)]) |(?: [-–—]|:)$")
_NOTHING = {"-", "--", "–", "—", "n/a"}
_ROLES = {
    "participant": "participant student member contestant competitor entrant player captain leader "
    "studentenrollment learner phdstudent masterstudent graduatestudent undergraduate teamcaptain "
    "teamleader teammember teilnehmer teilnehmerin étudiant participante estudiante "
    "参加者 学生 メンバー リーダー",
    "organiser": "organiser organizer organisator organisateur organizador veranstalter 主催者 運営",
    "juror": "juror judge jury jurymember juré jurado 審査員",
    "site_admin": "siteadmin siteadministrator サイト管理者",
}


class CellError(ValueError):
    pass


def tidy(cell: str) -> str:
    """Return one line of NFC text, without what spreadsheets and copying add to it."""
    if not (cell.isascii() and cell.isprintable() and "_x" not in cell):
        spaced = (" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in _NOISE.sub("", cell))
        cell = unicodedata.normalize("NFC", "".join(spaced))
    cell = " ".join(cell.split())
    if len(cell) > 2 and cell[0] + cell[-1] in ("''", "“”", "‘’") and cell[0] not in cell[1:-1]:
        return cell[1:-1].strip()  # Quotes that a CSV reader doesn't know as such.
    # ="007" is how exports keep a spreadsheet from dropping the zeros.
    return cell[2:-1].strip() if cell.startswith('="') and cell.endswith('"') else cell


def text(value: str, what: str) -> str:
    if len(value) > MAX_TEXT_LENGTH:
        raise CellError(f"The {what} is longer than {MAX_TEXT_LENGTH} characters.")
    if _SPREADSHEET_ERROR.fullmatch(value):
        raise CellError(f"The {what} is the spreadsheet error {value}.")
    if value.casefold() in _NOTHING:
        return ""
    # UTF-8 that Excel opened as cp1252 and saved again. Real names never survive this round trip.
    if re.search("[ÃÂÄÅÐÑã-é][^\0-\x7f]", value):
        with contextlib.suppress(UnicodeError):
            return tidy(value.encode("cp1252").decode())
    return value


def name(value: str) -> str:
    value = _LIST_MARKS.sub("", text(value, "name"))
    if not value:
        raise CellError("The name is missing.")
    if re.search(r"\ufffd|\?\?|\w\?\w|^\?", value):
        raise CellError(f"The name '{value}' lost letters when it was saved. Save as 'CSV UTF-8' or .xlsx.")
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
    address = address.strip(",;() ").removesuffix(".").removeprefix("'")  # That marks a cell as text.
    if not address:
        raise CellError("The email address is missing.")
    if address.count("@") > 1:
        raise CellError("There is more than one email address. Give each person a row with one.")
    if len(address) > 254 or not _VALID_ADDRESS.fullmatch(address):
        raise CellError(f"'{value[:80]}' is not a valid email address.")
    return address


def role(value: str) -> str:
    """Nothing is guessed here, since a role is a privilege."""
    if not (value := text(value, "role")):
        return ""
    folded = re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", value).casefold())
    for known, spellings in _ROLES.items():
        if {folded, folded.removesuffix("s")} & set(spellings.split()):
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
