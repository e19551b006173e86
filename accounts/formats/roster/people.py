"""Turn a table's rows into people, and name the row of whatever is wrong."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace

from accounts.formats import lookalikes
from accounts.formats.messages import listed
from accounts.formats.roster import cells, headings, lms, rows, words
from accounts.formats.roster.layout import Layout
from accounts.formats.roster.records import Problem, Roster, RosterEntry

MAX_PROBLEMS = 1000
USUAL_TEAM_SIZE = 4

_UNIQUE = {"email": "email address", "student_id": "student id", "cluster_username": "cluster user name"}
_VERBATIM_LIMITS = {
    "name": cells.MAX_TEXT_LENGTH,
    "team": cells.MAX_TEAM_LENGTH,
    "affiliation": cells.MAX_TEXT_LENGTH,
}


def read_people(layout: Layout, roster: Roster, domain: str, lacking: Collection[str]) -> None:
    """Add the people to `roster`. If fields are `lacking`, nobody is added, but other problems are named."""
    reader = _Reader(layout, roster, domain, lacking)
    for number, row in layout.table.rows.items():
        if len(roster.problems) >= MAX_PROBLEMS:
            roster.remarks.append(f"Reading stopped at row {number}, after {MAX_PROBLEMS} problems.")
            break
        if number > layout.heading_row:
            reader.read(number, row)
    roster.doubts += [f"{what} {listed(numbers)}." for what, numbers in reader.doubts.items()]
    roster.remarks += [f"{what} {listed(numbers)}." for what, numbers in reader.remarks.items()]
    _check_teams(roster, is_own_export=reader.is_own_export)
    roster.remarks += reader.repeats  # Last, since they may be too many to show.


class _Reader:
    def __init__(self, layout: Layout, roster: Roster, domain: str, lacking: Collection[str]) -> None:
        self.layout, self.roster, self.domain, self.lacking = layout, roster, domain, lacking
        self.is_own_export = headings.is_own_export(layout.headings)
        self.lms_columns = lms.columns(layout.headings)
        self.started = bool(layout.heading_row or domain)
        self.seen: dict[tuple[str, str], RosterEntry] = {}
        # The rows that each note is about.
        self.doubts: dict[str, list[int]] = defaultdict(list)
        self.remarks: dict[str, list[int]] = defaultdict(list)
        self.repeats: list[str] = []

    def read(self, number: int, row: list[str]) -> None:
        layout, values = self.layout, rows.values(self.layout, row)
        self.started = self.started or any(map(cells.ADDRESS.search, row)) or "@" in values["email"]
        if rows.repeats_headings(layout, values):
            return
        if not self.started or (rows.is_remark(row, values) and not (self.is_own_export and values["email"])):
            is_person = cells.tidy(" ".join(row)).startswith("# ") and any(map(cells.ADDRESS.search, row))
            why = "start with '# ' were skipped as comments" if is_person else "name no person were skipped"
            self.remarks[f"Rows that {why}:"].append(number)
        elif faults := rows.shape_faults(layout, row):
            self.roster.problems += [Problem(number, fault) for fault in faults]
        elif why := rows.why_left_out(layout, values):
            self.remarks[f"Left out because {why}: row"].append(number)
        else:
            self._read_person(number, row, values)

    def _read_person(self, number: int, row: list[str], values: dict[str, str]) -> None:
        if self.domain:
            user = values["email"] if "email" in self.layout.columns else values.get("cluster_username", "")
            values["email"] = cells.at_domain(user, self.domain)
        if values.get("team") and not self.is_own_export and words.is_no_team(values["team"]):
            word = values.pop("team")[:40]
            notes = self.doubts if word == "0" else self.remarks  # Teams may be numbered from 0.
            notes[f"'{word}' was read as having no team: row"].append(number)
        if rows.is_half_a_name(self.layout, values):
            self.doubts["A name of one word may be only half of it: row"].append(number)
        fields, faults = {}, []
        for name, reader in rows.READERS.items():
            try:
                fields[name] = (
                    "" if name in self.lacking else self._stored(row, name) or reader(values.get(name, ""))
                )
            except cells.CellError as error:
                faults.append(Problem(number, str(error)))
        self.roster.problems += faults
        if not (faults or self.lacking):
            ids = lms.ids(self.lms_columns, row, values["email"], fields["email"])
            self._add(RosterEntry(number, **fields, lms_ids=ids))

    def _stored(self, row: list[str], name: str) -> str:
        """In the portal's own export, quotes and list marks are part of what someone called themselves."""
        column = self.layout.columns.get(name, len(row))
        if not self.is_own_export or name not in _VERBATIM_LIMITS or column >= len(row):
            return ""
        value = cells.one_line(row[column])
        return "" if len(value) > _VERBATIM_LIMITS[name] or re.search(r"\ufffd|\?\?", value) else value

    def _add(self, entry: RosterEntry) -> None:
        keys = [(name, value) for name in _UNIQUE if (value := getattr(entry, name))]
        shared: dict[RosterEntry, list[str]] = defaultdict(list)
        for key in keys:
            if key in self.seen:
                shared[self.seen[key]].append(_UNIQUE[key[0]])
        for earlier, names in shared.items():
            if replace(entry, row=earlier.row) == earlier:
                self.repeats.append(f"Row {entry.row} repeats row {earlier.row}, and counts once.")
            else:
                message = f"Row {earlier.row} has the same {' and '.join(names)}, but other details."
                self.roster.problems.append(Problem(entry.row, message))
        if not shared:
            self.seen.update(dict.fromkeys(keys, entry))
            self.roster.people.append(entry)


def _check_teams(roster: Roster, *, is_own_export: bool) -> None:
    spellings: dict[str, str] = {}
    for index, entry in enumerate(roster.people):  # Typing 'tiles' for 'Tiles' must not create a second team.
        folded = lookalikes.fold(entry.team)
        first = spellings.setdefault(folded if is_own_export else folded.rstrip(".") or folded, entry.team)
        if first != entry.team:
            roster.people[index] = replace(entry, team=first)
            roster.remarks.append(f"Row {entry.row}: the team '{entry.team}' was read as '{first}'.")
    sizes = Counter(each.team for each in roster.people if each.team and each.role in ("", "participant"))
    roster.doubts += [
        f"The team '{team}' may be a word for having none."
        for team in sizes
        if words.is_no_team(team) or (not is_own_export and words.may_be_no_team(team))
    ]
    if is_own_export or not sizes:
        return
    (largest, size), *others = sizes.most_common()
    if size > max(USUAL_TEAM_SIZE, 2 * statistics.median([count for _, count in others] or [0])):
        roster.doubts.append(
            f"The team '{largest}' has {size} people. If that is a class, or a word for having no team, "
            "empty those cells or don't use the column."
        )
    mentions = Counter(part for team in sizes for part in set(team.split(", ")))
    owners: dict[tuple[str, str], str] = {}
    for team in sizes:
        if ", " in team and any(mentions[part] > 1 for part in team.split(", ")):
            roster.doubts.append(f"'{team}' was read as one team, but may be a list of several.")
        if alike := {owners.setdefault(look, team) for look in lookalikes.looks(team)} - {team}:
            roster.doubts.append(f"'{team}' and '{min(alike)}' look alike, but were read as two teams.")
