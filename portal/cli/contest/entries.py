"""`submit`, `submissions`, `nominate` and `leaderboard`."""

import argparse
import sys
import time
from typing import Any

from portal.cli.client import POLL_SECONDS, Client, numbered
from portal.cli.contest import scores, shapes
from portal.cli.options import Commands, add_command
from portal.cli.output import print_json, print_result, printable, say


def register(commands: Commands) -> None:
    submit = add_command(commands, "submit", _submit, "send an entry", "event", "problem")
    submit.add_argument(
        "file", metavar="FILE|FOLDER", help="one source file, an archive, or a project's folder"
    )
    shapes.add_options(submit, "from the problem's pool; repeat it for more; default: one node of its first")
    submit.add_argument("--wait", action="store_true", help="wait for the verdict; exit 0 only if accepted")
    add_command(commands, "submissions", _submissions, "list your team's entries", "event", "problem")
    nominate = add_command(commands, "nominate", _nominate, "choose the entry that stands for your team")
    nominate.add_argument("id", metavar="ID", type=int, help="the entry's number")
    nominate.add_argument("--withdraw", action="store_true", help="let your best entry stand again")
    board = add_command(
        commands, "leaderboard", _leaderboard, "show the regular routine's board", "event", "problem"
    )
    board.add_argument(
        "--stage", choices=("live", "promotion", "final"), help="default: live, or final once it is published"
    )


def _submit(args: argparse.Namespace) -> int:
    from portal.cli.contest import sources

    client, upload = Client.configured(), sources.read_file_or_folder(args.file)
    if sys.stdin.isatty() and not args.json and not _is_on_time_or_confirmed(client, args):
        say("Nothing was sent.")
        return 1
    entry = client.call(
        "POST", "submissions", upload, event=args.event, problem=args.problem, **shapes.query(args)
    )
    repeated = entry["repeated"]
    if not args.json:
        if repeated:
            print("Your team has sent this very file before, so that entry stands.")
        print(f"Entry {entry['id']} received at {entry['received_at']}, SHA-256 {entry['sha256']}")
        if entry.get("late") and not args.wait:
            print(printable(entry["late_notice"]))
        print(entry["url"], flush=True)
    if args.wait:
        entry = _wait(client, entry) | {"repeated": repeated}
    if args.json:
        print_json(entry)
    elif args.wait:
        _print_verdict(entry)
        if entry.get("late"):
            print(printable(entry["late_notice"]))
    return 1 if args.wait and entry["verdict"] != "accepted" else 0


def _is_on_time_or_confirmed(client: Client, args: argparse.Namespace) -> bool:
    reply = client.call("GET", "late-notice", event=args.event, problem=args.problem)
    if not reply["late"]:
        return True
    say(f"{reply['problem']}: {reply['late_notice']} Send it? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _print_verdict(entry: dict[str, Any]) -> None:
    if entry["verdict"] == "build_failed":
        print(printable(entry["build_log"] or ""))
    # An older portal sends no cases, score or feedback.
    cases = entry.get("cases", [])
    is_timed = any(case["verdict"] for case in cases)
    if entry.get("feedback") and not is_timed:
        print(printable(entry["feedback"]), end="\n\n")
    if len(cases) > 1 and is_timed:
        rows = [(case["name"], case["verdict"], case["seconds"], case["score"]) for case in cases]
        scores.print_table(["CASE", "VERDICT", "SECONDS", scores.COLUMN], rows, entry["unit"], empty="")
    said = entry["detail"]
    if (seconds := entry["seconds"]) is not None:
        digits = ".4f" if seconds >= 0.01 else ".4g"
        said = f"{'combined' if len(cases) > 1 else 'median'} {seconds:{digits}} s"
    if entry.get("score"):
        said += f", {entry['score']:.6g} {entry['unit']}"
    if shape := shapes.in_words(entry):
        said += f" ({shape})"
    print(printable(f"{entry['verdict'] or 'not judged'}: {said}"))


def _wait(client: Client, entry: dict[str, Any]) -> dict[str, Any]:
    said, advice = "", f"Entry {entry['id']} is stored and will be judged."
    while True:
        entry = client.get_patiently(f"submissions/{entry['id']}", advice)
        if entry["verdict"] or entry["held"]:
            return entry
        if entry["detail"] != said and sys.stderr.isatty():
            say(said := entry["detail"])
        time.sleep(POLL_SECONDS)


def _submissions(args: argparse.Namespace) -> None:
    reply = Client.configured().listing("submissions", event=args.event, problem=args.problem)
    entries = reply["submissions"]
    if args.json:
        print_json({"submissions": entries})
    else:
        columns = ["id", "received_at", "problem", "file_name", "verdict", "seconds"]
        rows = [
            [
                *(entry[name] for name in columns),
                entry.get("score"),
                _notes(entry, "late", "nominated", "held"),
            ]
            for entry in entries
        ]
        headings = ["ID", "RECEIVED", "PROBLEM", "FILE", "VERDICT", "SECONDS", scores.COLUMN, "NOTES"]
        scores.print_table(headings, rows, None, empty="No entries yet.")


def _nominate(args: argparse.Namespace) -> None:
    route = numbered("submissions", args.id, "submissions")
    entry = Client.configured().call("DELETE" if args.withdraw else "PUT", f"{route}/nomination")
    said = "stands for your team" if entry["nominated"] else "is not nominated"
    print_result(entry, f"Entry {entry['id']} {said}.", as_json=args.json)


def _leaderboard(args: argparse.Namespace) -> None:
    client = Client.configured(token_required=False)
    reply = client.call("GET", "leaderboard", event=args.event, problem=args.problem, stage=args.stage)
    if args.json:
        print_json(reply)
        return
    rows = [
        (row["rank"], row["team"], row["seconds"], row.get("score"), row["speedup"], _board_notes(row))
        for row in [*reply["rows"], *reply["unranked"]]
    ]
    headings = ["RANK", "TEAM", "SECONDS", scores.COLUMN, "SPEED-UP", "NOTES"]
    scores.print_table(headings, rows, reply.get("unit"), empty="Nobody is ranked yet.")
    frozen = f" Frozen since {reply['frozen_at']}." if reply["frozen_at"] else ""
    if rows or frozen:
        standing = ", provisional" if reply["provisional"] else ""
        print(printable(f"The {reply['stage']} board of {reply['problem']}{standing}.{frozen}"))
    if any(row.get("contender") for row in reply["rows"]):
        print(scores.CONTENDERS)
    if reply.get("clock") == "harness":
        print("It is timed by the problem's harness, which trusts entries more than the portal's clock does.")


def _board_notes(row: dict[str, Any]) -> str:
    labels = (
        {"contender": False}
        | row
        | {"not isolated": not row["isolated"], row["verdict"]: row["rank"] is None}
    )
    return _notes(
        labels,
        "late" if row.get("late") else row["verdict"],
        "tied",
        "contender",
        "finalist",
        "sample",
        "not isolated",
    )


def _notes(row: dict[str, Any], *flags: str) -> str:
    return ", ".join(filter(None, [shapes.in_words(row), *(flag for flag in flags if row.get(flag))]))
