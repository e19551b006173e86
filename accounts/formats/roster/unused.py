"""Whether a column that isn't read may hold a name, a team or an id.

The values decide, so this works for headings in any language. A known heading only avoids a needless doubt.
"""

import re
from collections.abc import Callable

from accounts.formats.roster import headings, words
from accounts.formats.roster.layout import NAME_FIELDS, NAME_PARTS, Layout, is_address

Cells = list[tuple[str, dict[str, str]]]
"""Each value of a column that isn't blank, with the fields that were read from its row."""

LARGEST_LIKELY_TEAM = 8

_TEAM = re.compile(r"\b(?:team|group|squad|partner|pair)")
_ID = re.compile(r"\b(?:id|no|nr|num|number|code|roll|matric\w*|identifier)\b|#")
_NAME = re.compile(r"\b(?:(?:sur|fore)?name|who|called)")
_ACCOUNT = re.compile(r"\b(?:user ?name|login|handle|account|profile)\b")
_CLUSTER = re.compile(r"\b(?:cluster|unix|linux|hpc|ssh)\b")
_OTHER_TOPIC = re.compile(
    r"\b(?:time|timestamp|date|access|activity|downloaded|modified|section|class|course|term|quarter|semester"
    r"|crn|enrl cd|unit|credit|grade|grading|score|point|pt|total|mark|quiz|exam|assignment|homework|major\d?"
    r"|minor|program|programme|plan|degree|level|year|career|college|campus|faculty|department|dept|gender"
    r"|sex|pronoun|age|birthday|city|country|state|address|zip|title|salutation|suffix|initial|mi|nickname"
    r"|pronunciation|note|comment|remark|feedback|shirt|size|diet|dietary|allergy|allergie|language"
    r"|experience|consent|event|order|ticket|link|url|photo|key|root account|indicator|tag|residency"
    r"|waitlist|abteilung|studiengang|fachsemester|département|departamento)s?\b"
    r"|\(\d+\)$|\|\d+$|フリガナ|ふりがな|カナ|学年|学部|学科|性別|備考"
)
_QUESTION = re.compile(
    r"\b(?:what|which|why|how|anything|tell us|(?:do|have|are|will|would|can) you|i)\b.* .* "
)
_DATE = r"(?:(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:19|20)?\d\d)(?![\w-])"
_OTHER_VALUE = re.compile(
    rf"{_DATE}|\d{{4}}-\d\d-\d\dT|.*\b\d\d?:\d\d\b|\d+年\d+月|https?://|-?\d{{1,3}}[.,]\d{{1,2}} ?%?$|\d+ ?%$"
    r"|\+\d[\d ()-]{7,}$|\W+$"
)
_PROSE_WORDS = 7


def may_hold(layout: Layout, column: int, field: str | None, cells: Cells) -> list[str]:
    """Return what would be lost with the column, such as ["a team"]. `field` is what its heading names."""
    heading = headings.words_of(layout.heading(column))
    if not cells or field == headings.UNUSED or _repeats_what_is_read(cells):
        return []
    values = [value for value, _ in cells]
    if _mostly(is_address, values):
        is_known = field in (headings.LOGIN, "cluster_username") or headings.is_someone_elses(heading)
        return [] if is_known else ["the right addresses, or more people"]
    if field in (headings.LOGIN, "email", "affiliation", "role") or all(map(words.is_yes_or_no, values)):
        return []
    if field == "team" or (_TEAM.search(heading) and not headings.is_someone_elses(heading)):
        if "team" in layout.columns and _follows_the_teams(cells):
            return []
        if field == "team" or "team" not in layout.columns:
            return [] if all(map(words.is_no_team, values)) or _mostly(_is_prose, values) else ["a team"]
    if field in NAME_FIELDS | NAME_PARTS:
        is_nickname = "preferred" in heading and all(" " in row["name"] for _, row in cells)
        return [] if is_nickname else ["a name"]
    if field == "student_id":
        return ["the student id"]
    if field == "cluster_username" or _ACCOUNT.search(heading):
        chosen = headings.words_of(layout.heading(layout.columns.get("cluster_username", layout.width())))
        is_rival = field == "cluster_username" and not _CLUSTER.search(chosen)
        return ["the cluster user name"] if is_rival or _CLUSTER.search(heading) else []
    if field == "status" and all(words.is_enrolled(value, heading) for value in values):
        return []
    if headings.is_unrelated(heading) or _mostly(_OTHER_VALUE.match, values) or _mostly(_is_prose, values):
        return []
    return _by_values(layout, column, heading, values)


def _by_values(layout: Layout, column: int, heading: str, values: list[str]) -> list[str]:
    distinct = len(set(values))
    is_id = distinct * 10 >= len(values) * 9 and _mostly(_is_code, values)
    if _OTHER_TOPIC.search(heading):  # But "Campus ID" and "Exam number" may be the student's.
        is_theirs = is_id and distinct > 1 and _ID.search(heading) and "student_id" not in layout.columns
        return (
            ["an id"] if is_theirs and not re.search("course|section|class n|order|ticket", heading) else []
        )
    if _QUESTION.search(heading) and not (_NAME.search(heading) or _ID.search(heading)):
        return []
    if _counts_rows(column, heading, values) or (heading == "id" and "student_id" in layout.columns):
        return []
    is_whole_class = distinct == 1 and len(values) > LARGEST_LIKELY_TEAM
    is_team = not ("team" in layout.columns or is_whole_class or _mostly(_is_long_number, values))
    is_name = distinct * 2 > len(values) and _mostly(_is_name, values)
    return [what for what, may in (("a name", is_name), ("a team", is_team), ("an id", is_id)) if may]


def _repeats_what_is_read(cells: Cells) -> bool:
    """Whether the column repeats a field, as "Lee, Ann" or the first part of the address does."""

    def parts(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.casefold()))

    return all(
        value.casefold().lstrip("#")
        in (*map(str.casefold, row.values()), row["email"].casefold().split("@")[0])
        or parts(value) <= parts(row["name"])
        or (row["email"] in value and value.count("@") == 1 == row["email"].count("@"))
        for value, row in cells
    )


def _follows_the_teams(cells: Cells) -> bool:
    """Whether the column only numbers the teams that another column names."""
    pairs = {(value, row["team"]) for value, row in cells}
    teams = {team for _, team in pairs}
    is_number = all(re.search(r"\d", value) for value, _ in pairs)
    return is_number and all(teams) and len(pairs) == len(teams) == len({value for value, _ in pairs})


def _counts_rows(column: int, heading: str, values: list[str]) -> bool:
    if not all(re.fullmatch(r"[1-9]\d{0,3}\.?", value) for value in values):
        return False
    numbers = [int(value.rstrip(".")) for value in values]
    is_rising = numbers == sorted(set(numbers)) and numbers[0] < 100
    return is_rising and (column == 0 or heading in ("", "id", "no", "no.", "nr", "nr."))


def _mostly(test: Callable[[str], object], values: list[str]) -> bool:
    return sum(bool(test(value)) for value in values) * 2 > len(values)


def _is_prose(value: str) -> bool:
    return value.count(" ") >= _PROSE_WORDS


def _is_code(value: str) -> bool:
    return len(value) >= 3 and value.count(" ") < 3 and bool(re.search(r"\d", value))


def _is_long_number(value: str) -> bool:
    return bool(re.search(r"\d{5}", value))


def _is_name(value: str) -> bool:
    return not re.search(r"[\d_+=/:]", value)
