"""`doctor`, `backup`, `restore`, `setup-link` and `process`: the commands of the portal's operator."""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from portal.cli.options import Commands, Run, add_command, add_data_option
from portal.cli.output import print_json, printable
from portal.server.errors import CommandError


def register(commands: Commands) -> None:
    def add(name: str, about: str, run: Run, *, json: bool = True) -> argparse.ArgumentParser:
        parser = add_command(commands, name, run, about, json=json)
        add_data_option(parser)
        return parser

    add("doctor", "say what is wrong with an installation, and how to fix it", _doctor)
    backup = add("backup", "save the database, uploads and keys, also while the portal runs", _backup)
    backup.add_argument("file", type=Path, metavar="FILE", help="a new file, or a folder to put one in")
    backup.add_argument("--unencrypted", action="store_true", help="write a plain zip file")
    restore = add("restore", "fill a new data folder and database from a backup", _restore)
    restore.add_argument("file", type=Path, metavar="FILE")
    restore.add_argument(
        "--key", type=Path, metavar="FILE", help="the backup's secret key; default: where backup made it"
    )
    add("setup-link", "print a one-time link that creates the first organiser", _setup_link, json=False)
    process = add(
        "process", "be one of the processes that serve supervises, for systemd", _process, json=False
    )
    process.add_argument("name", choices=["migrate", "web", "worker", "beat"])
    process.add_argument(
        "--listen", default="127.0.0.1:8000", metavar="ADDRESS:PORT", help="for web; default: %(default)s"
    )


def _doctor(args: argparse.Namespace) -> int:
    _load_portal(args.data)
    from portal.server.operations import doctor

    findings = doctor.examine()
    is_healthy = all(finding.state != "error" for finding in findings)
    if args.json:
        print_json({"ok": is_healthy, "findings": [vars(finding) for finding in findings]})
    for finding in [] if args.json else findings:
        print(printable(f"{finding.state:8}{finding.check}{finding.seen and ': '}{finding.seen}"))
        if finding.fix:
            print(printable(f"{'':8}Fix: {finding.fix}"))
    return 0 if is_healthy else 1


def _backup(args: argparse.Namespace) -> None:
    path: Path = args.file
    if path.is_dir():
        path /= time.strftime("gridchallenge-%Y%m%dT%H%M%SZ.zip", time.gmtime())
    if os.path.lexists(path):
        raise CommandError(f"{path} exists already. Give a new name, so that no backup is lost.")
    if path.resolve().is_relative_to(args.data.resolve()):
        raise CommandError("Put the backup outside the data folder, or the next one would hold it too.")
    _load_portal(args.data)
    from portal.server.operations import backup_keys, backups, encryption

    with _reporting_errors("The backup"):
        recipients = [] if args.unencrypted else encryption.recipients(args.data)
        manifest = backups.write(path, recipients)
    rows, key = sum(manifest["tables"].values()), backup_keys.left_here(args.data)
    if args.json:
        saved = {"file": str(path), "rows": rows, "files": manifest["files"]}
        print_json(saved | {"recipients": recipients, "key_file": key and str(key)})
    else:
        print(f"Saved {rows:,} rows and {manifest['files']:,} files in {path}.")
        if recipients:
            print(f"It is encrypted with age, for the key whose public half is {' or '.join(recipients)}.")
        else:
            print("It holds the keys to every site, unencrypted, so keep it as safe as the portal.")
    if key and recipients:
        print(backup_keys.advice(key), file=sys.stderr)


def _restore(args: argparse.Namespace) -> None:
    from portal.server.operations import backup_files
    from portal.server.serving import data_folder

    data = args.data.resolve()
    with (
        _reporting_errors("The restore"),
        backup_files.restoring_into(data),
        backup_files.opened(args.file, args.key, data) as (archive, manifest),
    ):
        files = backup_files.extract_files(archive, data)
        data_folder.create_database_file(data)
        data_folder.use(data)
        data_folder.load_django()
        from portal.server.operations import backups

        sites = backups.restore_database(archive, manifest)
    rows = sum(manifest["tables"].values())
    if args.json:
        print_json({"made_at": manifest["made_at"], "rows": rows, "files": files, "sites_to_confirm": sites})
        return
    print(f"Restored {rows:,} rows and {files:,} files, as of {manifest['made_at'][:19]} UTC, into {data}.")
    if sites:
        print(f"Start the portal, then confirm the plan on each site's Changes page: {', '.join(sites)}.")


def _setup_link(args: argparse.Namespace) -> None:
    _load_portal(args.data)
    from accounts.core import mail
    from accounts.people import first_start

    with _reporting_errors("Making the link"):
        token = first_start.new_token()
    if not token:
        raise CommandError(
            "There is an organiser. To reset a password: gridchallenge manage changepassword EMAIL"
        )
    print(mail.link(f"/setup/{token}/"))


def _process(args: argparse.Namespace) -> int:
    from portal.server.serving import data_folder, processes

    data = args.data.resolve()
    data_folder.require_no_unfinished_restore(data)
    data_folder.use(data)
    if args.name == "migrate":
        data_folder.load_django()
        with _reporting_errors("Migrating"):
            data_folder.create_database_file(data)
            data_folder.migrate()
        return 0
    commands = {"web": processes.web(args.listen), "worker": processes.worker(), "beat": processes.beat()}
    argv = commands[args.name]
    return os.execv(argv[0], argv)


def _load_portal(data: Path) -> None:
    from portal.server.serving import data_folder

    data_folder.require_existing(data)
    data_folder.use(data.resolve())
    data_folder.load_django()


@contextlib.contextmanager
def _reporting_errors(what: str) -> Iterator[None]:
    from django.db import Error

    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise CommandError(f"{what} failed: {error.strerror}{where}.") from error
    except Error as error:
        raise CommandError(f"{what} failed in the database: {' '.join(str(error).split())}") from error
