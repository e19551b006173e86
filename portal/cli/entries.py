"""`submit`, `submissions` and `leaderboard`."""

import argparse
import sys
import time
from typing import Any

from portal.cli.client import Client, Unreachable, Upload, add_command
from portal.cli.output import print_json, print_table, printable

POLL_SECONDS = 0.5
PATIENCE_SECONDS = 120  # With a portal that is restarting.


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    submit = add_command(commands, "submit", _submit, "send an entry", "event", "problem")
    submit.add_argument("file", metavar="FILE", help="one source file, or an archive with a Makefile")
    submit.add_argument("--wait", action="store_true", help="wait for the verdict")
    add_command(commands, "submissions", _submissions, "list your team's entries", "event", "problem")
    add_command(commands, "leaderboard", _leaderboard, "show the regular routine's board", "event", "problem")


def _submit(args: argparse.Namespace) -> int:
    client, upload = Client.configured(), Upload.read(args.file, 50 * 1024 * 1024, "50 MB")
    entry = client.call("POST", "submissions", upload, event=args.event, problem=args.problem)
    if not args.json:
        print(f"Entry {entry['id']} received at {entry['received_at']}, SHA-256 {entry['sha256']}")
        print(entry["url"], flush=True)
    if args.wait:
        entry = _wait(client, entry)
    if args.json:
        print_json(entry)
    elif args.wait:
        if entry["verdict"] == "build_failed":
            print(printable(entry["build_log"] or ""))
        timed = f"median {entry['seconds']:.4f} s" if entry["seconds"] is not None else entry["detail"]
        print(printable(f"{entry['verdict'] or 'not judged'}: {timed}"))
    return 0


def _wait(client: Client, entry: dict[str, Any]) -> dict[str, Any]:
    said, heard_at = "", time.monotonic()
    while True:
        try:
            entry, heard_at = client.call("GET", f"submissions/{entry['id']}"), time.monotonic()
        except Unreachable as error:
            if time.monotonic() - heard_at > PATIENCE_SECONDS:
                raise Unreachable(f"{error} Entry {entry['id']} is stored and will be judged.") from error
        if entry["verdict"] or entry["held"]:
            return entry
        if entry["detail"] != said and sys.stderr.isatty():
            print(printable(said := entry["detail"]), file=sys.stderr)
        time.sleep(POLL_SECONDS)


def _submissions(args: argparse.Namespace) -> int:
    reply = Client.configured().call("GET", "submissions", event=args.event, problem=args.problem)
    if args.json:
        print_json(reply)
    else:
        columns = ["id", "received_at", "problem", "file_name", "verdict", "seconds"]
        rows = [[entry[column] for column in columns] for entry in reply["submissions"]]
        print_table(
            ["ID", "RECEIVED", "PROBLEM", "FILE", "VERDICT", "SECONDS"], rows, empty="No entries yet."
        )
    return 0


def _leaderboard(args: argparse.Namespace) -> int:
    client = Client.configured(token_required=False)
    reply = client.call("GET", "leaderboard", event=args.event, problem=args.problem)
    if args.json:
        print_json(reply)
    else:
        rows = [(row["rank"], row["team"], row["seconds"]) for row in reply["rows"]]
        print_table(["RANK", "TEAM", "SECONDS"], rows, empty="Nobody is ranked yet.")
    return 0
