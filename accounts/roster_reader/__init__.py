"""Read a roster from CSV, TSV or xlsx, as spreadsheets save them. This needs no Django."""

from accounts.roster_reader.errors import RosterError
from accounts.roster_reader.roster import MAX_BYTES, Problem, Roster, RosterEntry, read_roster

__all__ = ["MAX_BYTES", "Problem", "Roster", "RosterEntry", "RosterError", "read_roster"]
