"""`doctor`, `backup`, `restore`, `setup-link` and `process`: for whoever looks after the portal's machine."""

import argparse
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from portal.cli.errors import CommandError
from portal.cli.options import Commands, Run, add_command, add_data_option
from portal.cli.output import print_json, printable


def register(commands: Commands) -> None:
    def add(name: str, about: str, run: Run, *, json: bool = True) -> argparse.ArgumentParser:
        parser = add_command(commands, name, run, about, json=json)
        add_data_option(parser)
        return parser

    add("doctor", "say what is wrong with an installation, and how to fix it", _doctor)
    backup = add("backup", "save the database, uploads and keys, also while the portal runs", _backup)
    backup.add_argument("file", type=Path, metavar="FILE", help="a new zip file, or a folder to put one in")
    restore = add("restore", "fill a new data folder and database from a backup", _restore)
    restore.add_argument("file", type=Path, metavar="FILE")
    add("setup-link", "print a one-time link that creates the first organiser", _setup_link, json=False)
    process = add(
        "process", "be one of the processes that serve supervises, for systemd", _process, json=False
    )
    process.add_argument("name", choices=["migrate", "web", "worker", "beat"])
    process.add_argument(
        "--listen", default="127.0.0.1:8000", metavar="ADDRESS:PORT", help="for web; default: %(default)s"
    )


def _doctor(args: argparse.Namespace) -> int:
    _open(args.data)
    from portal.operations import doctor

    findings = doctor.examine()
    is_well = all(finding.state != "error" for finding in findings)
    if args.json:
        print_json({"ok": is_well, "findings": [vars(finding) for finding in findings]})
    for finding in [] if args.json else findings:
        print(printable(f"{finding.state:8}{finding.check}{finding.seen and ': '}{finding.seen}"))
        if finding.fix:
            print(printable(f"{'':8}Fix: {finding.fix}"))
    return 0 if is_well else 1


def _backup(args: argparse.Namespace) -> int:
    import time

    path: Path = args.file
    if path.is_dir():
        path /= time.strftime("gridchallenge-%Y%m%dT%H%M%SZ.zip", time.gmtime())
    if os.path.lexists(path):
        raise CommandError(f"{path} exists already. Give a new name, so that no backup is lost.")
    if path.resolve().is_relative_to(args.data.resolve()):
        raise CommandError("Put the backup outside the data folder, or the next one would hold it too.")
    _open(args.data)
    from portal.operations import backups

    with _explaining("The backup"):
        manifest = backups.write(path)
    rows = sum(manifest["tables"].values())
    if args.json:
        print_json({"file": str(path), "rows": rows, "files": manifest["files"]})
    else:
        print(f"Saved {rows:,} rows and {manifest['files']:,} files in {path}.")
        print("It holds the keys to every site, so keep it as safe as the portal.")
    return 0


def _restore(args: argparse.Namespace) -> int:
    from portal.operations import backup_files
    from portal.serving import data_folder

    data = args.data.resolve()
    with backup_files.opened(args.file) as (archive, manifest), _explaining("The restore"):
        with backup_files.filling(data):
            files = backup_files.extract_files(archive, data)
            data_folder.create_database_file(data)
            data_folder.use(data)
            data_folder.load_django()
            from portal.operations import backups

            sites = backups.restore_database(archive, manifest)
        rows = sum(manifest["tables"].values())
    if args.json:
        print_json({"made_at": manifest["made_at"], "rows": rows, "files": files, "sites_to_confirm": sites})
        return 0
    print(f"Restored {rows:,} rows and {files:,} files, as of {manifest['made_at'][:19]} UTC, into {data}.")
    if sites:
        print(f"Start the portal, then confirm the plan on each site's Changes page: {', '.join(sites)}.")
    return 0


def _setup_link(args: argparse.Namespace) -> int:
    _open(args.data)
    from accounts import first_start, mail

    with _explaining("Making the link"):
        token = first_start.new_token()
    if not token:
        raise CommandError(
            "There is an organiser. To reset a password: gridchallenge manage changepassword EMAIL"
        )
    print(mail.link(f"/setup/{token}/"))
    return 0


def _process(args: argparse.Namespace) -> int:
    from portal.serving import data_folder, processes

    data = args.data.resolve()
    data_folder.require_whole(data)
    data_folder.use(data)
    if args.name == "migrate":
        data_folder.load_django()
        from portal.serving import database

        with _explaining("Migrating"):
            data_folder.create_database_file(data)
            database.migrate()
        return 0
    argv = {"web": processes.web(args.listen), "worker": processes.worker(), "beat": processes.beat()}[
        args.name
    ]
    return os.execv(argv[0], argv)


def _open(data: Path) -> None:
    from portal.serving import data_folder

    data_folder.require_existing(data)
    data_folder.use(data.resolve())
    data_folder.load_django()


@contextlib.contextmanager
def _explaining(what: str) -> Iterator[None]:
    from django.db import Error

    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise CommandError(f"{what} failed: {error.strerror}{where}.") from error
    except Error as error:
        raise CommandError(f"{what} failed in the database: {' '.join(str(error).split())}") from error
