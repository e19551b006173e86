"""The administrator's commands. The portal can't run them: its key and sudo rule allow no arguments."""

from __future__ import annotations

import argparse
import datetime
import json
import os
import re
import sys
import uuid

from . import VERSION, request
from .accounts import limits, login_nodes, reservations
from .accounts.apply import apply, note_unverified
from .accounts.plan import Plan
from .accounts.teardown import teardown
from .core import files, keeper, policy, record, system
from .core.errors import SiteError
from .core.record import Record
from .hooks import running
from .request import Wanted
from .setup import install

SITE_OPTIONS = (
    ("--login-nodes", "HOST,HOST", "all of them. Run install on one, and it installs itself on the others"),
    ("--ldap-uri", "URI", "keep accounts in this directory, such as ldaps://ldap.example.org"),
    ("--ldap-base", "DN", "such as dc=example,dc=org"),
    ("--ldap-bind-dn", "DN", "who may add accounts and groups"),
    ("--ldap-password-file", "PATH", "that user's password, in a file that only root can read"),
    ("--ldap-tls", "yes|no", "whether ldap:// uses StartTLS; default yes"),
    ("--ldap-people", "DN", "default: ou=People under the base"),
    ("--ldap-group-base", "DN", "default: ou=Groups under the base"),
    ("--ldap-groups", "NAME,NAME", "existing groups to join, such as the one that may log in"),
    ("--home-server", "HOST:FOLDER", "make homes there through ssh, as root is squashed here"),
    ("--slurm-account", "NAME", "associate each account with this Slurm account"),
    ("--slurm-qos", "NAME,NAME", "that association's QOS"),
)


def main(argv: list[str]) -> int:
    args = _parser().parse_args(argv)
    try:
        if os.geteuid() != 0:
            raise SiteError("run this as root.")
        system.start_clean()
        if args.run in (_hook, _follow):  # Whoever started these holds the lock.
            return int(args.run(args))
        if elsewhere := keeper.find():
            ran = keeper.run_agent(elsewhere.shell, argv, b"", keeper.SECONDS, carry=True)
            print(f"On {elsewhere.name}, which keeps the agent's record and policy:\n{ran.output}", end="")
            print(ran.errors, end="", file=sys.stderr)
            return 0 if ran.ok else 1
        if args.run is install.install:
            install.check_arguments(args)
            os.makedirs(record.FOLDER, 0o700, exist_ok=True)
        elif not os.path.exists(record.FILE):
            print("The agent is not installed.")
            return 0 if args.run is _uninstall else 1
        with files.locked(record.LOCK_FILE, record.LOCK_SECONDS):
            return int(args.run(args))
    except OSError as error:
        print(f"gridchallenge-agent: {error}", file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gridchallenge-agent",
        description="Manage Grid Challenge accounts on this site. With no command, read a JSON request on "
        "standard input and print the reply.",
    )
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")

    command = commands.add_parser(
        "install", help="install or upgrade the agent, or replace the portal's keys"
    )
    command.set_defaults(run=install.install)
    command.add_argument("--installation", required=True, type=uuid.UUID, help="the portal's id")
    runner = command.add_mutually_exclusive_group(required=True)
    runner.add_argument("--portal-key", type=_key, help="the key that may run the agent")
    runner.add_argument("--manual", action="store_true", help="let no key run it: you will, by hand")
    command.add_argument(
        "--login", metavar="USER", help="who the portal logs in as: root (at first), or via sudo"
    )
    command.add_argument("--judge", metavar="USER", help="the ordinary account that builds and runs entries")
    command.add_argument("--judge-key", type=_key, help="the key that may log in to that account")
    command.add_argument("--reset-generation", action="store_true", help="forget the last request's number")
    command.add_argument("--replaces", metavar="HOST", help="take over from a machine whose record is lost")
    first = command.add_argument_group("for a new policy file (an existing one is kept)")
    first.add_argument("--prefix", help=f"of account names; default {policy.DEFAULTS['prefix']}")
    first.add_argument("--uid-range", metavar="FIRST-LAST", help=f"default {policy.DEFAULTS['uid_range']}")
    first.add_argument("--max-accounts", metavar="N", help=f"default {policy.DEFAULTS['max_accounts']}")
    first.add_argument("--end-date", metavar="YYYY-MM-DD", help="the last day of access")
    first.add_argument(
        "--grid-mapfile", metavar="PATH|none", help=f"default {policy.DEFAULTS['grid_mapfile']}"
    )
    first.add_argument("--max-reserved-nodes", metavar="N", help="for bookings, on Slurm; default 0")
    first.add_argument("--scheduler", choices=policy.SCHEDULERS, help="default: the one that is running")
    first.add_argument("--homes", metavar="FOLDER", help=f"default {policy.DEFAULTS['homes']}")
    site = command.add_argument_group("how the site is built (these also fill gaps in an existing policy)")
    for option, value, meaning in SITE_OPTIONS:
        site.add_argument(option, metavar=value, help=meaning)

    command = commands.add_parser(
        "enforce",
        help="suspend vetoed or expired accounts, and delete reservations if none is allowed",
    )
    command.set_defaults(run=_enforce)

    command = commands.add_parser(
        "uninstall", help="shut the portal out, suspend its accounts, remove the agent"
    )
    command.set_defaults(run=_uninstall)
    command.add_argument(
        "--delete-accounts", action="store_true", help="also delete the accounts and their homes"
    )

    command = commands.add_parser("hook", help="run one of the hooks that come with the agent")
    command.set_defaults(run=_hook)
    command.add_argument("hook", choices=policy.SHIPPED_HOOKS)
    command.add_argument("name", type=_name)
    command.add_argument("uid", type=int)
    command.add_argument("home")
    command.add_argument("expires", type=_day, help="the last day of access, or never")
    commands.add_parser("follow", help="used by the agent on another login node").set_defaults(run=_follow)
    return parser


def _name(text: str) -> str:
    if not re.fullmatch(install.USER_NAME, text):
        raise argparse.ArgumentTypeError("expected a user name")
    return text


def _day(text: str) -> str:
    return text if text == "never" else datetime.date.fromisoformat(text).isoformat()


def _hook(args: argparse.Namespace) -> int:
    running.run(policy.load(), args.hook, args.name, args.uid, args.home, args.expires)
    return 0


def _follow(args: argparse.Namespace) -> int:
    try:
        message = json.load(sys.stdin)
    except ValueError:
        raise SiteError("this command reads a message from the agent on another login node.") from None
    rules = policy.Policy(message["policy"])
    os.environ.update(rules.environment)
    follow = login_nodes.follow if message["do"] in ("update", "admit") else install.follow
    print(json.dumps(follow(rules, message)))
    return 0


def _key(text: str) -> str:
    key = " ".join(text.split()[:2])
    if "\n" in text.strip() or not request.is_key(key):
        raise argparse.ArgumentTypeError("expected one public key, such as 'ssh-ed25519 AAAA...', in quotes")
    return key


def _enforce(args: argparse.Namespace) -> int:
    rules, known = policy.load(), Record()
    finished = _suspend(rules, known, [])
    if "reserve" not in rules.verbs or not rules.max_reserved_nodes:
        finished = _release(known) and finished
    return 0 if finished else 1


def _release(known: Record) -> bool:
    for name, why in reservations.remove(known, known.reservations).items():
        print(f"{name} is still reserved: {why}")
    return not known.reservations


def _suspend(rules: policy.Policy, known: Record, names: list[str]) -> bool:
    plan = Plan(rules, known, [Wanted(name, False, [], []) for name in names])
    apply(plan)
    note_unverified(plan)
    for name, account in plan.accounts.items():
        print(f"{name}: {account.report()['state']}", *account.messages, *account.unverified, sep="\n  ")
    return not any(account.failed or account.problems for account in plan.accounts.values())


def _uninstall(args: argparse.Namespace) -> int:
    rules, known = policy.load(), Record()
    is_shut = install.shut_portal_out(rules, known)
    if args.delete_accounts:
        report = teardown(rules, known, sorted(known.accounts))
        print(f"Accounts of which nothing is left: {len(report['gone'])}.")
        for item in report["remains"]:
            print("{account}: {what}: {detail}".format(**item))
        finished = not known.live()
    else:
        finished = _suspend(rules, known, sorted(known.live()))
    limits.set_cap(rules, known, None)
    if not (_release(known) and finished and is_shut):
        raise SiteError(
            "the portal is shut out, but the steps above failed. Put them right and run this again."
        )
    install.remove_program(rules, known)
    return 0
