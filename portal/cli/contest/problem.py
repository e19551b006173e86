"""`gridchallenge problem`: start, check and pack a problem package, offline."""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from portal.cli.options import Commands, add_command, add_group
from portal.cli.output import printable
from portal.server.errors import CommandError

if TYPE_CHECKING:
    from portal.contest.formats.problems.packages import Package

# An action returns its report in two forms: as fields for --json, and as text.
Action = Callable[[argparse.Namespace], tuple[dict[str, Any], str]]
EXIT_STATUSES = {"failed": 1, "unchecked": 3}  # Of `check`. Bad usage is 2.
MAX_COUNT = 100  # Of rounds, or of nodes.


class _BundledNames:
    """Read only when argparse wants them, so that no other command waits for the disk."""

    def __iter__(self) -> Iterator[str]:
        manifests = (Path(__file__).parents[2] / "problems").glob("[!_]*/problem.toml")
        return iter(sorted(path.parent.name for path in manifests))


def register(commands: Commands) -> None:
    verbs = add_group(commands, "problem", "write and pack your own problems")

    def add(name: str, action: Action, summary: str) -> argparse.ArgumentParser:
        parser = add_command(verbs, name, lambda args: _perform(action, args), summary)
        parser.add_argument("folder", type=Path, metavar="DIR", help="the problem's folder")
        return parser

    new = add("new", _new, "write a working problem into a new folder")
    new.add_argument(
        "--from",
        dest="bundled",
        choices=_BundledNames(),
        metavar="NAME",
        help="start from a bundled problem, not a minimal one: %(choices)s",
    )
    check = add("check", _check, "validate a problem and judge its samples, on this machine")
    check.add_argument(
        "--data",
        action="append",
        default=[],
        type=_data_set,
        metavar="NAME=PATH",
        help="where a data set is on this machine; repeat it for each",
    )
    check.add_argument("--rounds", type=_count, default=1, metavar="N", help="of each sample; default: 1")
    check.add_argument(
        "--nodes", type=_count, default=1, metavar="N", help="that each sample takes of a pool; default: 1"
    )
    check.add_argument("--no-sandbox", action="store_true", help="run the programs as ordinary processes")
    pack = add("pack", _pack, "check a problem's folder, and pack it for upload")
    pack.add_argument("--out", type=Path, metavar="FILE", help="default: NAME.zip, beside the folder")
    kit = add("kit", _kit, "write the starter kit that participants would get")
    kit.add_argument("--out", type=Path, metavar="FILE", help="default: NAME-kit.zip, beside the folder")
    for parser in (check, pack, kit):
        parser.add_argument(
            "--encoding", metavar="NAME", help="of problem.toml and the statement, if not UTF-8"
        )


def _perform(action: Action, args: argparse.Namespace) -> int:
    from portal.contest.formats.problems.manifests import PackageError

    try:
        fields, text = action(args)
    except PackageError as error:
        raise CommandError(str(error)) from error
    except OSError as error:
        raise CommandError(f"Can't write {error.filename or 'the file'}: {error.strerror}.") from error
    print(json.dumps(fields) if args.json else printable(text))
    return EXIT_STATUSES.get(fields.get("status", ""), 0)


def _new(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    from portal.contest.formats.entries.unpacking import is_clutter
    from portal.contest.formats.problems.packages import BUNDLED_FOLDER, read_folder, skeleton

    folder: Path = args.folder
    if folder.exists() and not (folder.is_dir() and all(is_clutter(each.name) for each in folder.iterdir())):
        raise CommandError(f"{folder} already exists. Name a new or empty folder.")
    name = _name_from(folder)
    if args.bundled:
        files = read_folder(BUNDLED_FOLDER / args.bundled).files
        # The first is the problem's: a case's or a data set's name comes under a heading.
        files["problem.toml"] = re.sub(
            rb'(?m)^name = "[^"]*"', f'name = "{name}"'.encode(), files["problem.toml"], count=1
        )
    else:
        files = skeleton(name)
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return {"name": name, "folder": str(folder), "files": list(files)}, (
        f"Wrote the problem {name} to {folder}. Edit it, starting with problem.toml, then run:\n"
        f"    gridchallenge problem check {shlex.quote(str(folder))}"
    )


def _name_from(folder: Path) -> str:
    from anyascii import anyascii

    words = "-".join(re.findall(r"[a-z0-9]+", anyascii(folder.resolve().name).lower()))
    return (words if words[:1].isalpha() else f"problem-{words}")[:40].rstrip("-")


def _data_set(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not (name and path):
        raise argparse.ArgumentTypeError(f"{text!r} must be a data set's name, =, and its path")
    return name, Path(os.path.expanduser(path))


def _count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MAX_COUNT):
        raise argparse.ArgumentTypeError(f"{text!r} must be a whole number from 1 to {MAX_COUNT}")
    return int(text)


def _check(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    from portal.contest.formats.problems.packages import read_folder

    package = read_folder(args.folder, args.encoding)
    if not os.path.exists("/proc/self/stat"):
        raise CommandError("The settings are sound. To run the programs too, as a site does, use Linux.")
    from portal.cli.contest.package_check import checking, wording

    found = checking.check(
        package, dict(args.data), rounds=args.rounds, nodes=args.nodes, sandbox=not args.no_sandbox
    )
    return found.model_dump(), wording.describe(found)


def _pack(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    from portal.contest.formats.problems.packages import read_folder

    package = read_folder(args.folder, args.encoding)
    path = _save(args, f"{package.name}.zip", package.to_zip())
    fields = _fields(package, path) | {"warnings": package.unreadable_formulas()}
    public = ", ".join(fields["public_files"]) or "none"
    return fields, "".join(f"Warning: {warning}\n" for warning in fields["warnings"]) + (
        f"Packed {len(package.files)} files into {path}. Upload it on the portal to have it validated.\n"
        f"Participants will get the statement and these files: {public}."
    )


def _kit(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    from portal.contest.formats.kits import starter_kit
    from portal.contest.formats.problems.packages import read_folder

    package = read_folder(args.folder, args.encoding)
    path = _save(args, f"{package.name}-kit.zip", starter_kit(package))
    return _fields(package, path), f"Wrote the starter kit to {path}."


def _fields(package: Package, path: Path) -> dict[str, Any]:
    from portal.contest.formats.kits import published

    return {
        "name": package.name,
        "digest": package.digest,
        "path": str(path),
        "public_files": sorted(published(package)),
    }


def _save(args: argparse.Namespace, default_name: str, content: bytes) -> Path:
    folder: Path = args.folder.resolve()
    path: Path = args.out or folder.parent
    if path.is_dir():
        path /= default_name
    if path.resolve().is_relative_to(folder):
        raise CommandError(f"{path} is inside the problem's folder, so it would be packed next time.")
    path.write_bytes(content)
    return path
