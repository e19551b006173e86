"""`standing`."""

import argparse
from typing import Any

from portal.cli.client import Client
from portal.cli.options import Commands, add_command
from portal.cli.output import print_json, print_table, printable


def register(commands: Commands) -> None:
    add_command(commands, "standing", _standing, "show each team's points over all problems", "event")


def print_rows(problems: list[str], rows: list[dict[str, Any]]) -> None:
    lines = [
        (
            row["rank"],
            row["team"],
            *(f"{each:.10g}" for each in (row["total"], *map(row["points"].get, problems))),
        )
        for row in rows
    ]
    empty = "Nobody has points yet." if problems else "No problem gives points yet."
    print_table(["RANK", "TEAM", "TOTAL", *map(printable, problems)], lines, empty=empty)


def _standing(args: argparse.Namespace) -> None:
    reply = Client.configured(token_required=False).call("GET", "standing", event=args.event)
    if args.json:
        print_json(reply)
        return
    print_rows([problem["name"] for problem in reply["problems"]], reply["rows"])
    if reply["frozen_at"]:
        print(printable(f"Frozen since {reply['frozen_at']}."))
