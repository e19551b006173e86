"""The result of reading a roster."""

from dataclasses import dataclass, field

from accounts.formats.messages import first_notes
from accounts.formats.roster.columns import Column
from accounts.formats.roster.errors import RosterError

MAX_NOTES = 100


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
    lms_ids: dict[str, str] = field(default_factory=dict, compare=False)
    """Not compared, since Canvas lists a student once for each of their sections."""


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
    columns: list[Column] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Guesses that may lose or confuse a person, a name, a team or an id."""
    remarks: list[str] = field(default_factory=list)
    """What was repaired or left out."""

    @property
    def ambiguous(self) -> bool:
        return bool(self.doubts)

    @property
    def notes(self) -> list[str]:
        return first_notes(self.doubts + self.remarks, MAX_NOTES)


class IncompleteRoster(RosterError):
    """The table was read, but yields no people. Choosing columns or a mail domain may fix that."""

    def __init__(self, causes: list[str], roster: Roster) -> None:
        super().__init__(" ".join(causes))
        self.roster = roster
