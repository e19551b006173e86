"""The results archive's format: packing it, and recomputing its ranking from the samples. No Django."""

import hashlib
import io
import json
import math
import zipfile
import zoneinfo
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from portal.contest.formats import archived_standing, ranking
from portal.contest.formats.entries.unpacking import DAMAGE
from portal.contest.formats.scoring import Scoring, by_case

FORMAT = "gridchallenge-results"
RESULTS, CHECKSUMS = "results.json", "SHA256SUMS"
CLUTTER = ("__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini")  # Added when a folder is packed again.
STAGES = ("promotion", "final")
MAX_MB = 1024
# What a value of the wrong kind raises. A time zone's name is read as a file's.
MALFORMED = (ValueError, TypeError, AttributeError, IndexError, ArithmeticError, RecursionError, OSError)
ROWS = (
    "teams",
    "entries",
    "live_board",
    "board",
    "rows",
    "reports",
)  # Lists that are written with an item on each line.
DEFLATE_LEVEL = 1  # Seeds and hashes don't shrink, however long zlib tries.
# An archive's version is that of the ranking rules under which its results were published.
RULES = {1: {"live_rounds": 5, "final_rounds": 10, "wins_needed": 9, "margin_percent": 2}}
RULES[2] = RULES[1] | {
    "tie_percent": ranking.TIE_PERCENT,
    "confirm_under_percent": ranking.CONFIRM_UNDER_PERCENT,
    "confirming_rounds": ranking.live_rounds(confirming=True),
}
# Each promotion and final states its own numbers of rounds, from which the wins needed follow.
RULES[3] = {
    name: value for name, value in RULES[2].items() if name not in ("final_rounds", "wins_needed")
} | {
    "chance_per_mille": ranking.CHANCE_PER_MILLE,
    "places": ranking.PLACES,
    "most_contenders": ranking.MOST_CONTENDERS,
    "clear_percent": ranking.CLEAR_PERCENT,
}
Json = dict[str, Any]
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class VerificationError(Exception):
    """The archive can't be read, or doesn't bear out its own ranking."""


@dataclass(frozen=True)
class Archive:
    content: bytes
    fingerprint: str  # The SHA-256 of results.json, so it survives unpacking and packing again.


def pack(results: Json, version: int = ranking.RULES) -> Archive:
    """A list may be given as an iterator, so that an event's samples are never all in memory."""
    document = {"format": FORMAT, "version": version, "rules": RULES[version]} | results
    digest, output = hashlib.sha256(), io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=DEFLATE_LEVEL) as archive:
        with archive.open(RESULTS, "w") as file:
            for piece in map(str.encode, _pieces(document)):
                digest.update(piece)
                file.write(piece)
        archive.writestr(zipfile.ZipInfo(CHECKSUMS), f"{digest.hexdigest()}  {RESULTS}\n")
        for member in archive.infolist():
            member.external_attr = 0o100644 << 16
    return Archive(output.getvalue(), digest.hexdigest())


def _pieces(value: Any, line: str = "\n", *, has_rows: bool = False) -> Iterator[str]:
    """Yield JSON indented only down to the rows, since `json` is several times slower when it indents."""
    inner = f"{line} "
    if isinstance(value, dict):
        yield "{"
        for number, (name, item) in enumerate(value.items()):
            yield f"{',' if number else ''}{inner}{_encode(name)}: "
            yield from _pieces(item, inner, has_rows=name in ROWS)
        yield f"{line}}}"
    elif isinstance(value, list | Iterator):
        yield "["
        for number, item in enumerate(value):
            yield f"{',' if number else ''}{inner}{_encode(item) if has_rows else ''}"
            if not has_rows:
                yield from _pieces(item, inner)
        yield f"{line}]"
    else:
        yield _encode(value)


def verify(file: BinaryIO, expected_fingerprint: str | None = None) -> Json:
    """Recompute every board and the standing, and return them if they are what the archive states."""
    text, checksums = _unpack(file)
    fingerprint = hashlib.sha256(text).hexdigest()
    if checksums.lower().split()[:1] != [fingerprint.encode()]:
        raise VerificationError(f"{RESULTS} was altered or damaged: it doesn't match {CHECKSUMS}.")
    if expected_fingerprint is not None and expected_fingerprint.strip().lower() != fingerprint:
        raise VerificationError(f"This is not the archive that you expect: its fingerprint is {fingerprint}.")
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
        if document["format"] != FORMAT:
            raise VerificationError("This is not a Grid Challenge results archive.")
        version = document["version"]
        if type(version) is not int or version not in RULES:
            raise VerificationError(
                f"The archive has version {version!r}. This program reads versions 1 to {ranking.RULES}."
            )
        if document["rules"] != RULES[version]:
            raise VerificationError(
                f"The archive states other ranking rules than those of version {version}."
            )
        teams = _by_id(document["teams"], "team")
        problems, zone = document["problems"], document["event"]["time_zone"]
        boards = [board for problem in problems for board in _boards(problem, teams, version, zone)]
        summary: Json = {
            "event": str(document["event"]["name"]),
            "published": bool(document["event"]["published_at"]),
        }
        if "standing" in document:
            summary["standing"] = archived_standing.verified(document["standing"], problems, teams)
    except archived_standing.Disagreement as error:
        raise VerificationError(str(error)) from error
    except KeyError as error:
        raise VerificationError(f"{RESULTS} is damaged: it lacks {error}.") from error
    except MALFORMED as error:
        raise VerificationError(f"{RESULTS} is damaged: {error}.") from error
    return summary | {"verified": True, "fingerprint": fingerprint, "boards": boards}


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    """Refuse a repeated key, since a person could read one value while this program checks the other."""
    if len(found := dict(pairs)) != len(pairs):
        raise ValueError("a field is given twice")
    return found


def _unpack(file: BinaryIO) -> tuple[bytes, bytes]:
    try:
        with zipfile.ZipFile(file) as archive:
            contents = _member(archive, RESULTS), _member(archive, CHECKSUMS)
            for name in archive.namelist():
                parts = name.replace("\\", "/").split("/")
                if parts[-1] not in ("", RESULTS, CHECKSUMS) and not set(parts) & set(CLUTTER):
                    raise VerificationError(f"The archive was altered: {name} is no part of it.")
            return contents
    except (*DAMAGE, RuntimeError) as error:  # zipfile raises RuntimeError for a password.
        raise VerificationError(
            f"This is not a whole zip file ({error}). Give the archive as the portal sent it."
        ) from error


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    # Look in any folder: some browsers unpack a download, and packing it again adds a top folder.
    found = [
        each for each in archive.infolist() if each.filename.replace("\\", "/").rpartition("/")[2] == name
    ]
    if len(found) != 1:
        raise VerificationError(
            f"This is not a results archive: it has {len(found) or 'no'} files called {name}."
        )
    if found[0].file_size > MAX_MB * 1024 * 1024:
        raise VerificationError(f"{name} is larger than the limit of {MAX_MB} MB.")
    if found[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise VerificationError(f"{name} is compressed in a way that the portal doesn't use.")
    with archive.open(found[0]) as member:
        return member.read(found[0].file_size + 1)


def _boards(problem: Json, teams: dict[Any, Json], version: int, zone: str) -> list[Json]:
    name, entries, scoring = problem["name"], _by_id(problem["entries"], "entry"), _scoring(problem)
    best: dict[Any, float] = {}
    counted: dict[Any, Json] = {}
    for entry in entries.values():
        result, team = entry["result"], entry["team"]
        rounds_due = ranking.live_rounds(confirming="first_seconds" in (result or {}))
        is_late = "days_late" in entry and archived_standing.days_late(
            problem, entry, zoneinfo.ZoneInfo(zone)
        )
        is_accepted = _is_accepted(result, scoring, rounds_due, entry["id"])
        if is_accepted and not (is_late or teams[team]["disqualified"]):
            best[team] = min(seconds := scoring.seconds(result["rounds"]), best.get(team, math.inf))
            if seconds == best[team]:
                counted[team] = result
    boards = [
        _verified_board(name, "live", ranking.by_time(best), best, scoring, problem["live_board"], teams)
        | _sites(counted.values())
    ]
    _require_consistent(problem, entries)
    for runoff in problem["runoffs"]:
        board = _runoff_board(name, runoff, entries, teams, version)
        if runoff["counts"]:
            results = (one.get(part) for one in runoff["entries"] for part in ("result", "further"))
            boards.append(board | _sites(filter(None, results)))
    return boards


def _sites(results: Iterable[Json]) -> Json:
    """Where a board's times come from, if from several sites. In a pool, each result's shape says."""
    names = {name for one in results if "shape" not in one for name in str(one["site"]).split(", ")}
    return {"sites": sorted(names)} if len(names) > 1 else {}


def _scoring(owner: Json) -> Scoring:
    scoring = Scoring.read(owner.get("scoring"))
    names = {case.name for case in scoring.cases}
    if not names or len(names) != len(scoring.cases):
        raise ValueError("a problem has no cases, or lists one twice")
    # A case of weight 0 has to be passed, but adds nothing to the time.
    weights = [case.weight for case in scoring.cases if case.weight != 0]
    works = [case.work for case in scoring.cases if case.work is not None]
    if not (weights and all(map(_is_positive, weights + works))):
        raise ValueError("a case's weight or work is not a positive number")
    return scoring


def _is_positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < math.inf


def _require_consistent(problem: Json, entries: dict[Any, Json]) -> None:
    """Samples that agree with their boards could still be from the wrong measurement, team or package."""
    name, counted = problem["name"], list(entries.values())
    latest = {runoff["stage"]: runoff for runoff in problem["runoffs"]}
    for runoff in problem["runoffs"]:
        stage = runoff["stage"]
        if stage not in STAGES:
            raise ValueError(f"there is no stage called {stage!r}")
        if not runoff["counts"]:
            continue
        if runoff is not latest[stage]:
            raise VerificationError(f"{name}: a {stage} counts although a later one replaced it.")
        if runoff.get("scoring") != problem.get("scoring"):
            raise VerificationError(f"{name}: the {stage} is scored in another way than the problem.")
        counted += runoff["entries"]
        entered = {entries[measured["id"]]["team"] for measured in runoff["entries"]}
        if stage == "final" and problem["finalists"] and not entered <= set(problem["finalists"]):
            raise VerificationError(f"{name}: the final has a team that is not a finalist.")
    for entry in counted:
        results = filter(None, [entry["result"], entry.get("further")])
        if any(result["package_sha256"] != problem["package_sha256"] for result in results):
            raise VerificationError(f"{name}: entry {entry['id']} was judged with another package.")


def _runoff_board(
    problem: str, runoff: Json, entries: dict[Any, Json], teams: dict[Any, Json], version: int
) -> Json:
    scoring, stage = (
        _scoring(runoff),
        runoff["stage"],
    )  # One that no longer counts may have had another package.
    plan: Json = (
        runoff if version >= 3 else {"rounds": ranking.FINAL_ROUNDS, "further_rounds": 0, "promoted": None}
    )
    by_team: dict[Any, Json] = {}
    for measured in runoff["entries"]:
        if by_team.setdefault(team := entries[measured["id"]]["team"], measured) is not measured:
            raise VerificationError(f"{teams[team]['name']} has two entries in the {stage}.")
    again = {team: measured for team, measured in by_team.items() if "further" in measured}
    first = _timed(by_team, "result", plan["rounds"], scoring, stage)
    # A team that was disqualified later still counts here, since it did when the contenders were chosen.
    # In earlier archives of version 3, equal times at the edge never joined the contenders.
    allowed = (
        ranking.contenders(first, plan["promoted"], most=most) for most in (ranking.MOST_WITH_EQUALS, 0)
    )
    if set(again) not in (map(set, allowed) if plan["further_rounds"] else [set()]):
        raise VerificationError(
            f"{problem}: the further rounds of the {stage} are not of the contenders that its samples give."
        )
    further = _timed(again, "further", plan["further_rounds"], scoring, stage)
    out = (set(again) - set(further)) | {team for team in first if teams[team]["disqualified"]}
    first, further = (
        {team: one for team, one in each.items() if team not in out} for each in (first, further)
    )
    seconds = {team: one.seconds for team, one in (first | further).items()}
    places = ranking.interleaved(first, further, version)
    return _verified_board(problem, stage, places, seconds, scoring, runoff["board"], teams, further)


def _timed(
    by_team: dict[Any, Json], part: str, count: int, scoring: Scoring, stage: str
) -> dict[Any, ranking.Timed]:
    """The times of the teams that passed one series of rounds."""
    timed, inputs = {}, dict[tuple[str, int], tuple[str, str]]()
    for team, measured in by_team.items():
        number, result = measured["id"], measured[part]
        for case, own in by_case(result["rounds"]).items():
            for index, one in enumerate(own):
                given = (one["seed"], one["input_sha256"])
                # An entry whose deal overfilled a node failed before its input was made.
                is_made = one["input_sha256"] or one["verdict"] != "memory_limit"
                if is_made and inputs.setdefault((case, index), given) != given:
                    raise VerificationError(
                        f"Entry {number} had its own input in round {one['round']} of the {stage}."
                    )
        if _is_accepted(result, scoring, count, number):
            timed[team] = scoring.timed(result["rounds"])
    return timed


def _is_accepted(result: Json | None, scoring: Scoring, count: int, number: object) -> bool:
    """Whether an entry passed its gates, and `count` rounds of every case."""
    if result is None:
        return False
    counts = {case: len(own) for case, own in by_case(result["rounds"]).items()}
    passed = counts == {case.name: count for case in scoring.cases} and all(
        one["verdict"] == "accepted" for one in [*result["gates"], *result["rounds"]]
    )
    if passed != (result["verdict"] == "accepted"):
        raise VerificationError(
            f"The rounds of entry {number} don't bear out its verdict, {result['verdict']}."
        )
    if passed and not all(_is_positive(one["seconds"]) for one in result["rounds"]):
        raise VerificationError(f"Entry {number} has a time that is not a positive number.")
    return passed


def _verified_board(
    problem: str,
    stage: str,
    places: list[ranking.Place[Any]],
    seconds: dict[Any, float],
    scoring: Scoring,
    stated: list[Json],
    teams: dict[Any, Json],
    contenders: Container[Any] = (),
) -> Json:
    computed = {
        place.key: (place.rank, seconds[place.key], scoring.score(seconds[place.key])) for place in places
    }
    claimed = {row["team"]: (row["rank"], row["seconds"], row.get("score")) for row in stated}
    if len(claimed) != len(stated):
        raise VerificationError(f"The {stage} board of {problem} lists a team twice.")
    for team in computed | claimed:
        if computed.get(team) != claimed.get(team):
            said, found = (
                _standing(*side[team]) if team in side else "no rank" for side in (claimed, computed)
            )
            raise VerificationError(
                f"{problem}, {stage} board: {teams[team]['name']} has {said}, but the samples give {found}."
            )
    rows = [
        {
            "rank": place.rank,
            "team": str(teams[place.key]["name"]),
            "seconds": seconds[place.key],
            "score": computed[place.key][2],
            "tied": place.tied,
            "contender": place.key in contenders,
        }
        for place in places
    ]
    unit = str(scoring.unit) if scoring.has_score else None
    return {"problem": str(problem), "stage": str(stage), "unit": unit, "rows": rows}


def _standing(rank: object, seconds: object, score: object) -> str:
    return f"rank {rank} at {seconds} s" + ("" if score is None else f" with the score {score}")


def _by_id(items: list[Json], kind: str) -> dict[Any, Json]:
    found = {item["id"]: item for item in items}
    if len(found) != len(items):
        raise VerificationError(f"{RESULTS} lists one {kind} twice.")
    return found
