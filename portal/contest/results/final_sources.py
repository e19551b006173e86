"""The entries that count, as JPlag and MOSS take them: PROBLEM/TEAM/FILE.

A team's folder has no folders in it, since MOSS takes each folder for a program of its own.
"""

import itertools
import re
import tempfile
import zipfile
from pathlib import PurePosixPath

from django.http import FileResponse, Http404
from django.utils.text import slugify

from accounts.core.exports import csv_bytes
from accounts.formats.messages import listed
from portal.contest.boards import boards, nominations, standing
from portal.contest.formats.entries import sources
from portal.contest.formats.problems.manifests import Manifest
from portal.contest.judging import runoffs
from portal.contest.models import Problem, Stage, Submission, storage
from portal.contest.rules.visibility import Audience

MAX_FILES, MAX_BYTES = 500, 20 * 1024 * 1024  # Of one entry.
HEADINGS = ("problem", "team", "entry", "in_final", "received_at", "sha256", "path", "left_out")
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)  # To Windows.


def download(organiser: Audience, only: str | None = None) -> FileResponse:
    event, seen = organiser.event, standing.of(organiser)
    problems = [each for each in organiser.problems() if each.name == only or not only]
    if only and not problems:
        raise Http404("No Problem matches the given query.")
    output, index = tempfile.TemporaryFile(), []  # noqa: SIM115  The response closes it.
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for problem in problems:
            counting, in_final = _counting(problem, organiser, seen)
            entries = Submission.objects.filter(pk__in=counting).select_related("team").defer("report")
            for entry in entries.order_by("team__name"):
                team = slugify(entry.team.name, allow_unicode=True)[:40].strip("-") or "team"
                folder = f"{problem.name}/{team}-{entry.pk}"
                left_out = _add(archive, folder, entry, problem.package.manifest)
                received = entry.received_at.astimezone(event.zone).isoformat()
                facts = [entry.pk, entry.pk in in_final, received, entry.sha256, folder, left_out]
                index.append([problem.name, entry.team.name, *facts])
        archive.writestr("index.csv", csv_bytes(HEADINGS, index))
    output.seek(0)
    return FileResponse(output, as_attachment=True, filename=f"{event.slug}-sources.zip")


def _counting(problem: Problem, organiser: Audience, seen: standing.Standing) -> tuple[list[int], set[int]]:
    """Each team's entry, and those of the final. Each line here overrules those before it."""
    by_team = {row.submission.team_id: row.submission.pk for row in boards.live(problem, organiser).unranked}
    by_team |= dict(nominations.nominees(nominations.on_time(problem)).values_list("team", "pk"))
    final = runoffs.counting(problem, Stage.FINAL)
    measured = dict(final.entries.values_list("submission__team", "submission")) if final else {}
    by_team |= measured
    if (column := seen.tally.columns.get(problem.name)) and column.terms.scheme:
        by_team |= {team: cell.counted.id for team, cell in column.cells.items() if cell.counted}
    return list(by_team.values()), set(measured.values())


def _add(archive: zipfile.ZipFile, folder: str, entry: Submission, manifest: Manifest) -> str:
    """Add what a site gets of the upload, which is never the harness. Return what was left out, in words."""
    taken, size, left_out = set[str](), 0, []
    try:
        with storage.opened_entry(entry.sha256, entry.file_name, entry.language, manifest) as files:
            for path, text in files.texts():
                if text is None or len(taken) == MAX_FILES or size + len(text) > MAX_BYTES:
                    left_out.append(sources.printable_name(path)[:200])
                    continue
                size += len(text)
                archive.writestr(f"{folder}/{_free_name(path, taken)}", text)
    except storage.UnreadableEntry:
        return "The upload is erased or damaged."
    return listed(left_out, 10) if left_out else ""


def _free_name(path: str, taken: set[str]) -> str:
    """A name that unpacks on any system, is neither hidden nor an option, and has no space, as MOSS needs."""
    flat = PurePosixPath(re.sub(r"[^\w.+-]", "_", path.replace("/", "__")))
    stem, suffix = flat.stem[-50:].lstrip(".-") or "file", flat.suffix[:10].rstrip(".")
    stem = f"_{stem}" if _DEVICE.match(stem) else stem
    names = (f"{stem}{f'-{number}' * (number > 1)}{suffix}".rstrip(".") for number in itertools.count(1))
    name = next(name for name in names if name.casefold() not in taken)
    taken.add(name.casefold())
    return name
