"""`verify`: recompute a ranking from its results archive, with no portal."""

import argparse
from pathlib import Path
from typing import Any

from portal.cli.contest import scores, standing
from portal.cli.options import Commands, add_command
from portal.cli.output import print_json, printable
from portal.server.errors import CommandError


def register(commands: Commands) -> None:
    parser = add_command(commands, "verify", _verify, "recompute the ranking in a results archive, offline")
    parser.add_argument("archive", metavar="ARCHIVE", type=Path, help="the zip file from the portal")
    parser.add_argument(
        "--fingerprint", metavar="SHA256", help="fail unless it has the one that the portal shows"
    )


def _notes(row: dict[str, Any]) -> str:
    return ", ".join(flag for flag in ("tied", "contender") if row[flag])


def _verify(args: argparse.Namespace) -> None:
    from portal.contest.formats import results_archive

    try:
        with args.archive.open("rb") as file:
            found = results_archive.verify(file, args.fingerprint)
    except IsADirectoryError as error:
        raise CommandError(
            f"{args.archive} is a folder. Give the zip file, or pack the folder again."
        ) from error
    except OSError as error:
        raise CommandError(f"Can't read {args.archive}: {error.strerror}.") from error
    except results_archive.VerificationError as error:
        raise CommandError(str(error)) from error
    if args.json:
        print_json(found)
        return
    print(printable(found["event"]) + ("" if found["published"] else " (not published)"))
    for board in found["boards"]:
        print(printable(f"\n{board['problem']}: {board['stage']}"))
        rows = [
            (row["rank"], row["team"], row["seconds"], row["score"], _notes(row)) for row in board["rows"]
        ]
        headings = ["RANK", "TEAM", "SECONDS", scores.COLUMN, "NOTES"]
        scores.print_table(headings, rows, board["unit"], empty="Nobody is ranked.")
        if "sites" in board:
            print(printable(f"Timed on {', '.join(board['sites'])}. Each result names its site."))
        if any(row["contender"] for row in board["rows"]):
            print(scores.CONTENDERS)
    checked = "these boards"
    if points := found.get("standing"):
        print("\nStanding")
        standing.print_rows(points["problems"], points["rows"])
        checked += " and, with the reports' marks and the days late, this standing"
    print(f"\nVerified: the samples give exactly {checked}.\nFingerprint: {found['fingerprint']}")
    if not args.fingerprint:
        print("Compare it with the portal's, to be sure that the samples are the published ones.")
