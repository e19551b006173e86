"""`calendar`, `book`, `bookings` and `unbook`."""

import argparse
from datetime import datetime
from typing import Any

from portal.cli.client import Client, numbered
from portal.cli.options import Commands, add_command
from portal.cli.output import print_json, print_result, print_table, printable

START_HELP = "now, or like 2030-03-31T14:00, in the event's time zone unless it names one"


def register(commands: Commands) -> None:
    parser = add_command(commands, "calendar", _calendar, "show what is booked during a week", "event")
    parser.add_argument("--start", metavar="TIME", help=START_HELP)
    add_command(commands, "bookings", _list, "list your team's bookings", "event")
    parser = add_command(commands, "book", _book, "book nodes on one or more sites, all or none", "event")
    parser.add_argument("nodes", nargs="+", metavar="SITE[=NODES]", help="one node, if no number is given")
    parser.add_argument("--minutes", type=int, required=True, metavar="N")
    parser.add_argument("--start", metavar="TIME", help=f"{START_HELP}; default: the earliest slot")
    parser.add_argument("--find", action="store_true", help="only print the earliest slot from --start on")
    parser = add_command(commands, "unbook", _cancel, "cancel a booking, and the jobs in its reservations")
    parser.add_argument("id", type=int, metavar="ID", help="as `bookings` shows it")


def _calendar(args: argparse.Namespace) -> None:
    answer = Client.configured().call("GET", "calendar", event=args.event, start=args.start)
    if args.json:
        print_json(answer)
        return
    rows = []
    for site in answer["sites"]:
        head = (site["name"], site["nodes"], "advisory" if site["advisory"] else "reserved")
        spans = sorted([*site["booked"], *site["maintenance"]], key=lambda span: span["starts_at"])
        rows += [(*head, _when(span), span.get("nodes", "maintenance")) for span in spans]
        rows += [] if spans else [(*head, "all week", 0)]
    print_table(("SITE", "NODES", "BOOKINGS", "WHEN", "TAKEN"), rows, empty="The event has no sites.")


def _list(args: argparse.Namespace) -> None:
    answer = Client.configured().listing("bookings", event=args.event)
    if args.json:
        print_json(answer)
        return
    rows = [
        (b["id"], b["team"], _when(b), b["state"], ", ".join(map(_describe, b["sites"])))
        for b in answer["bookings"]
    ]
    print_table(("ID", "TEAM", "WHEN", "STATE", "NODES"), rows, empty="No bookings.")
    if answer["node_hours_left"] is not None:
        print(f"Node-hours left: {round(answer['node_hours_left'], 2):g}")


def _book(args: argparse.Namespace) -> None:
    method, route = ("GET", "bookings/earliest") if args.find else ("POST", "bookings")
    asked = {"nodes": ",".join(args.nodes), "minutes": str(args.minutes), "start": args.start}
    answer = Client.configured().call(method, route, None, event=args.event, **asked)
    if args.json:
        print_json(answer)
    elif args.find:
        print(f"The earliest slot is {_when(answer)}. It isn't booked.")
    else:
        print(f"Booking {answer['id']}: {_when(answer)}")
        for reservation in answer["sites"]:
            note = reservation["message"] or "`gridchallenge bookings` will show the reservation's name."
            print(printable(f"  {_describe(reservation)} {note}"))


def _cancel(args: argparse.Namespace) -> None:
    answer = Client.configured().call("DELETE", numbered("bookings", args.id, "bookings"))
    print_result(answer, f"Booking {answer['id']} is cancelled.", as_json=args.json)


def _describe(reservation: dict[str, Any]) -> str:
    return (
        f"{reservation['site']}={reservation['nodes']} ({reservation['reservation'] or reservation['state']})"
    )


def _when(span: dict[str, Any]) -> str:
    start, end = (datetime.fromisoformat(span[edge]).astimezone() for edge in ("starts_at", "ends_at"))
    return f"{start:%Y-%m-%d %H:%M} to {end:{'' if end.date() == start.date() else '%Y-%m-%d '}%H:%M %Z}"
