"""`gridchallenge check`: read a file as the portal would, offline and without Django."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from portal.cli.options import Commands, add_command, add_encoding_option, add_group
from portal.cli.output import print_json, printable
from portal.server.errors import NAME_THE_ENCODING, CommandError

# Just over the largest limit of any reader, so that a huge file is refused without being loaded.
READ_AT_MOST = 6_000_000
PROBLEMS_IN_MESSAGE = 20
EXAMPLE_WALL_SECONDS = 600


@dataclass
class Report:
    result: str
    summary: str
    notes: list[str] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    """What was understood, for a person to read."""


def register(commands: Commands) -> None:
    kinds = add_group(
        commands, "check", "read a file as the portal would, offline; exit 0 if accepted", "KIND"
    )

    def add(name: str, about: str, check: Callable[[bytes, argparse.Namespace], Report], **empty: Any) -> Any:
        """`empty` gives the JSON fields that are printed even when nothing could be read."""
        kind = add_command(kinds, name, run, about)
        kind.add_argument("file", metavar="FILE", help="the file, or - for standard input")
        add_encoding_option(kind)
        kind.set_defaults(check=check, empty=empty)
        return kind

    add("key", "SSH public keys", check_key, fingerprints=[], keys=[])
    add(
        "dn",
        "a certificate or its subject",
        check_dn,
        dn=None,
        dn_openssl1=None,
        not_after=None,
        candidates=[],
    )
    roster = add(
        "roster", "a list of people in CSV, TSV or xlsx", check_roster, people=[], problems=[], columns=[]
    )
    roster.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="COLUMN=FIELD",
        help="read a column, by heading or number, as this field or as 'unused'; may be repeated",
    )
    roster.add_argument("--mail-domain", help="make addresses of user names, such as example.edu")
    roster.add_argument("--sheet", help="the sheet of a workbook to read")
    add("sites", "a Swift sites.xml", check_sites, sites=[])
    job = add(
        "job",
        "a Slurm or PBS script, a Condor submit file, Globus RSL or WS-GRAM XML",
        check_job,
        type=None,
        count=None,
    )
    job.add_argument(
        "--scheduler",
        metavar="NAME",
        default="slurm",
        help="the scheduler whose script to show; default: %(default)s",
    )


def run(args: argparse.Namespace) -> int:
    report = _report(_read(args.file), args)
    if args.json:
        message = " ".join([report.summary, *report.notes])
        answer = {"result": report.result, "message": message, "notes": report.notes}
        print_json(answer | args.empty | report.fields)
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a name's letters.
        lines = [f"{report.result}: {report.summary}", *(f"  {line}" for line in report.lines), *report.notes]
        print(printable("\n".join(lines)))
    return 0 if report.result == "accept" else 1


def _report(data: bytes, args: argparse.Namespace) -> Report:
    from accounts.formats import decoding
    from accounts.formats.credentials.errors import CredentialError

    try:
        decoding.decode(b"", args.encoding)  # A mistyped name is refused even where the file needs none.
        report: Report = args.check(data, args)
    except (decoding.UnknownEncoding, CredentialError) as error:
        return Report("refuse", str(error))
    except decoding.Undecodable as error:
        return Report("ambiguous", f"{error} {NAME_THE_ENCODING}")
    return report


def check_key(data: bytes, args: argparse.Namespace) -> Report:
    from accounts.formats.credentials.keys import read_keys

    reading = read_keys(data)
    keys = reading.keys
    return Report(
        "ambiguous" if reading.ambiguous else "accept",
        f"Found {_count(len(keys), 'key', 'keys')}.",
        reading.notes,
        {"fingerprints": [key.fingerprint for key in keys], "keys": [asdict(key) for key in keys]},
        [f"{key.fingerprint} {key.type} {key.bits} {key.comment}".rstrip() for key in keys],
    )


def check_dn(data: bytes, args: argparse.Namespace) -> Report:
    from accounts.formats.certificates.subjects import read_subject

    reading = read_subject(data, args.encoding)
    fields: dict[str, Any] = {"candidates": [subject.dn for subject in reading.candidates]}
    lines = [s.dn if s.dn == s.display else f"{s.dn}  ({s.display})" for s in reading.candidates]
    if reading.ambiguous:
        return Report("ambiguous", f"{reading.doubt}.", reading.notes, fields, lines)
    (subject,) = reading.candidates
    fields |= {"dn": subject.dn, "dn_openssl1": subject.dn_openssl1}
    summary = "Found a subject."
    if subject.not_after:
        fields["not_after"] = subject.not_after.isoformat()
        summary = f"Found a certificate that is valid until {subject.not_after:%Y-%m-%d %H:%M} UTC."
    return Report("accept", summary, reading.notes, fields, lines)


def check_roster(data: bytes, args: argparse.Namespace) -> Report:
    from accounts.formats.roster.errors import RosterError
    from accounts.formats.roster.reader import parse_columns, read_roster
    from accounts.formats.roster.records import IncompleteRoster

    refusal, options = "", {"encoding": args.encoding, "sheet": args.sheet, "mail_domain": args.mail_domain}
    try:
        roster = read_roster(data, columns=parse_columns(args.column), **options)
    except IncompleteRoster as error:
        refusal, roster = str(error), error.roster
    except RosterError as error:
        return Report("refuse", str(error))
    # Without the row, two ways of saving one roster give the same people.
    people = [
        {name: value for name, value in vars(entry).items() if name not in ("row", "lms_ids")}
        for entry in roster.people
    ]
    problems = f", and {_count(len(roster.problems), 'problem', 'problems')}" if roster.problems else ""
    notes = [*map(str, roster.problems[: PROBLEMS_IN_MESSAGE if args.json else None]), *roster.notes]
    if refusal or any(column.doubt for column in roster.columns):
        notes.append("Choose with --column COLUMN=FIELD or --column COLUMN=unused, and with --mail-domain.")
    columns = ", ".join(f"{column.heading or column.number}={column.field}" for column in roster.columns)
    is_plain = all(column.heading == column.field for column in roster.columns)
    return Report(
        "refuse" if refusal or roster.problems else "ambiguous" if roster.ambiguous else "accept",
        refusal or f"Found {_count(len(people), 'person', 'people')}{problems}.",
        notes,
        {
            "people": people,
            "problems": [asdict(problem) for problem in roster.problems],
            "columns": [asdict(column) for column in roster.columns],
        },
        ([] if is_plain else [f"Columns: {columns}"]) + ["  ".join(filter(None, p.values())) for p in people],
    )


def check_sites(data: bytes, args: argparse.Namespace) -> Report:
    from testbed.formats.catalogue import CatalogueError, read_catalogue

    try:
        catalogue = read_catalogue(data, args.encoding)
    except CatalogueError as error:
        return Report("refuse", str(error))
    sites = catalogue.sites
    return Report(
        "accept",
        f"Found {_count(len(sites), 'site', 'sites')}.",
        catalogue.warnings,
        {"sites": [asdict(site) for site in sites]},
        [
            f"{s.name}: host {s.host or '?'}, scheduler {s.scheduler or '?'}, slots {s.slots or '?'}"
            for s in sites
        ],
    )


def check_job(data: bytes, args: argparse.Namespace) -> Report:
    import shlex

    from testbed.formats.job_files import JobFileError, read_job
    from testbed.schedulers.adapter import JobDescription, SubmitError
    from testbed.schedulers.registry import render

    try:
        job = read_job(data, args.encoding)
        wall_seconds = job.wall_seconds or EXAMPLE_WALL_SECONDS
        shown = render(
            args.scheduler, JobDescription("gc-example", wall_seconds, job.memory_mb, shape=job.shape)
        )
    except (JobFileError, SubmitError) as error:
        result = "ambiguous" if isinstance(error, JobFileError) and error.ambiguous else "refuse"
        return Report(result, str(error))
    fields = asdict(job)
    fields |= fields.pop("shape") | {
        "notes": list(job.notes),
        "script": shown.script,
        "command": shown.command,
    }
    del fields["cpus"]  # Only a problem sets that.
    program = [*(f"{name}={value}" for name, value in job.environment.items()), job.executable or "solve"]
    lines = [
        f"Each process runs: {shlex.join([*program, *job.arguments])}",
        f"Submitted with: {shlex.join(shown.command)}",
        "job.sh, whose runner builds the program and starts its processes in the sandbox:",
        *(f"  {line}" for line in shown.script.splitlines()),
        "A real run adds the site's queue, directives and preamble, and time and memory for the build.",
    ]
    return Report("accept", f"A job of type {job.shape.type}: {job.shape}.", list(job.notes), fields, lines)


def _read(path: str) -> bytes:
    if path == "-":
        return sys.stdin.buffer.read(READ_AT_MOST)
    try:
        with open(path, "rb") as file:
            return file.read(READ_AT_MOST)
    except OSError as error:
        raise CommandError(f"Can't read {path}: {error.strerror}.") from None


def _count(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"
