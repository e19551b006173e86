"""`gridchallenge data`: checksum, upload, list and download a problem's data sets."""

import argparse
import re
import sys
import time
from http.client import HTTPResponse
from pathlib import Path
from typing import Any

from portal.cli.client import POLL_SECONDS, RESTART_SECONDS, Client, Unreachable, Upload
from portal.cli.options import Commands, add_command, add_group
from portal.cli.output import print_json, print_result, print_table
from portal.server.errors import CommandError

MB = 1024 * 1024
PIECE_BYTES = 16 * MB
RESUME = "Run the same command again to go on from there."
Status = dict[str, Any]


def register(commands: Commands) -> None:
    verbs = add_group(commands, "data", "upload, list and download a problem's data sets")
    checksum = add_command(verbs, "checksum", _checksum, "print a data set's lines for problem.toml")
    checksum.add_argument("path", type=Path, metavar="PATH", help="a file or a folder")
    listing = add_command(verbs, "list", _list, "list a problem's data sets", "event")
    upload = add_command(verbs, "upload", _upload, "send a data set, or the rest of it", "event")
    download = add_command(verbs, "download", _download, "fetch a data set, or the rest of it", "event")
    for parser in (listing, upload, download):
        parser.add_argument("problem", metavar="PROBLEM")
    for parser in (upload, download):
        parser.add_argument("name", metavar="NAME", help="the data set's name")
    upload.add_argument("file", type=Path, metavar="FILE")
    download.add_argument("--out", type=Path, metavar="FILE", help="default: NAME")


def _checksum(args: argparse.Namespace) -> None:
    sha256, size_mb = _measure(args.path)
    fields = {"sha256": sha256, "size_mb": size_mb}
    print_result(fields, f'sha256 = "{sha256}"\nsize_mb = {size_mb}', as_json=args.json)


def _list(args: argparse.Namespace) -> None:
    reply = Client.configured(token_required=False).call("GET", _route(args), event=args.event)
    if args.json:
        print_json(reply)
        return
    rows = [
        [
            *(
                one["name"],
                one["size_mb"],
                "public" if one["public"] else "hidden",
                one["source"],
                one["state"],
            ),
            " ".join([one["note"], *(copy["note"] for copy in one["sites"])]),
        ]
        for one in reply["data_sets"]
    ]
    print_table(["NAME", "MB", "ACCESS", "SOURCE", "STATE", "NOTES"], rows, empty="No data sets.")


def _upload(args: argparse.Namespace) -> None:
    client = Client.configured()
    named = _named(args, client.call("GET", _route(args), event=args.event))
    if not args.file.is_file():
        raise CommandError(f"{args.file} is not a file. Only a data set with a path can be a folder.")
    sha256, _ = _measure(args.file)  # First, so that a wrong file isn't found out after hours of sending.
    if not (status := next((one for one in named if one["sha256"] == sha256), None)):
        raise CommandError(
            f"{args.file} has the checksum {sha256}, but problem.toml gives {args.name} {named[0]['sha256']}."
        )
    if status["state"] not in ("ready", "verifying") or status["received_bytes"] is None:
        status = _send(client, args, status)
    while status["state"] == "verifying":
        _show("The portal is verifying it")
        time.sleep(POLL_SECONDS)
        reply = client.get_patiently(_route(args), RESUME, event=args.event)
        status = next((one for one in _named(args, reply) if one["sha256"] == sha256), named[0])
    _show("")
    if status["state"] != "ready":
        raise CommandError(f"{args.name} was not stored. {status['note']}")
    print_result(status, f"The data set {args.name} is uploaded and verified.", as_json=args.json)


def _send(client: Client, args: argparse.Namespace, status: Status) -> Status:
    size, route = args.file.stat().st_size, f"{_route(args)}/{status['name']}"
    offset = status["received_bytes"] if status["state"] == "partial" and status["size_bytes"] == size else 0
    query = {"size": str(size), "sha256": status["sha256"], "event": args.event}
    deadline = time.monotonic() + RESTART_SECONDS
    with args.file.open("rb") as file:
        while True:
            _show(f"Sent {offset // MB:,} of {size // MB:,} MB")
            file.seek(offset)
            piece = Upload(args.file.name, file.read(PIECE_BYTES))
            try:
                status = client.call("POST", route, piece, offset=str(offset), **query)
            except Unreachable as error:  # A piece that did arrive may be sent again.
                if time.monotonic() > deadline:
                    raise Unreachable(f"{error} {offset // MB:,} MB were sent. {RESUME}") from error
                time.sleep(POLL_SECONDS)
                continue
            if status["state"] != "partial":
                return status
            offset, deadline = status["received_bytes"], time.monotonic() + RESTART_SECONDS


def _download(args: argparse.Namespace) -> None:
    client = Client.configured()
    named = _named(args, client.call("GET", _route(args), event=args.event))
    sha256 = next((one for one in named if one["state"] == "ready"), named[0])["sha256"]
    target = args.out or Path(args.name)
    if target.exists():
        raise CommandError(f"{target} exists. Remove it, or name another file with --out.")
    draft, route = target.with_name(f"{target.name}.part"), f"{_route(args)}/{args.name}"
    headers = {"Range": f"bytes={draft.stat().st_size}-"} if draft.exists() else {}
    try:
        with client.open("GET", route, None, headers, sha256=sha256, event=args.event) as response:
            _append(response, draft)
    except Unreachable as error:
        raise Unreachable(f"{error} {RESUME}" if draft.exists() else str(error)) from error
    if _measure(draft)[0] != sha256:
        draft.unlink()
        raise CommandError(f"What arrived doesn't have the checksum of {args.name}. Download it again.")
    draft.rename(target)
    print_result({"file": str(target), "sha256": sha256}, f"Wrote {target}.", as_json=args.json)


def _append(response: HTTPResponse, draft: Path) -> None:
    mode = "ab" if response.status == 206 else "wb"
    while chunk := response.read(PIECE_BYTES):
        try:
            with draft.open(mode) as file:
                file.write(chunk)
                _show(f"Fetched {file.tell() // MB:,} MB")
        except OSError as error:
            raise CommandError(f"Can't write {draft}: {error.strerror}.") from error
        mode = "ab"
    if response.length:  # Reading just ends when the connection does.
        raise ConnectionError("the download was cut short")


def _named(args: argparse.Namespace, reply: dict[str, Any]) -> list[Status]:
    """Two versions of a problem may each have a data set of this name."""
    listed = reply["data_sets"]
    if named := [one for one in listed if one["name"] == args.name]:
        return named
    names = ", ".join(dict.fromkeys(one["name"] for one in listed)) or "none"
    raise CommandError(f"{args.problem} has no data set called {args.name} for you. It has: {names}.")


def _route(args: argparse.Namespace) -> str:
    if not re.fullmatch(r"[\w-]{1,100}", args.problem, re.ASCII):
        raise CommandError(f"{args.problem!r} is not a problem's name.")
    return f"problems/{args.problem}/data"


def _measure(path: Path) -> tuple[str, int]:
    from testbed.onsite.runner.host import checksums

    try:
        found = checksums.listing(path)
        size_mb = checksums.size_mb(found)
        return checksums.checksum(
            found, lambda done: _show(f"Read {done // MB:,} of {size_mb:,} MB")
        ), size_mb
    except checksums.Unfit as error:
        raise CommandError(str(error)) from error
    except OSError as error:
        raise CommandError(f"Can't read {error.filename or path}: {error.strerror}.") from error
    finally:
        _show("")


def _show(progress: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{progress:50}\r", end="", file=sys.stderr, flush=True)
