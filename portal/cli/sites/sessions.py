"""What `shell`, `build` and `debug` share: where a session may run, and the ssh command that starts it."""

import argparse
import contextlib
import random
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from portal.cli import cleanup, output
from portal.cli.sites import own_ssh
from portal.server.errors import CommandError, shell_status
from testbed.formats import session_commands
from testbed.schedulers.adapter import SessionRequest
from testbed.schedulers.registry import ADAPTERS, FORK

SSH_FAILED = 255
LONGEST_COMMAND = 120_000  # Linux takes 128 KiB in one argument.
SILENCE_SECONDS = 300  # Many times the interval of ssh's keep-alives.
Site = dict[str, Any]


def folder(args: argparse.Namespace) -> str:
    """The session's folder on the site, relative to the home folder."""
    return str(args.dir or f"gridchallenge/{Path.cwd().name or 'root'}")


def say(message: str) -> None:
    output.say(f"gridchallenge: {message}")


def place(site: Site, args: argparse.Namespace) -> str:
    """Where the session runs: front_end, node or job."""
    name, allowed, is_fork = site["name"], site["terms"]["place"], site["scheduler"] == FORK
    wants_job = args.job or args.job_option or args.gpus
    if args.front_end and (args.node or wants_job):
        raise CommandError("--front-end goes with none of --node, --job and --job-option.")
    if args.node and not re.fullmatch(r"\w[\w.-]*", args.node, re.ASCII):
        raise CommandError(f"{args.node} is not a node's name.")
    if args.node and site["nodes"] and args.node not in site["nodes"]:
        raise CommandError(f"{name} has no node {args.node}. Its first are: {', '.join(site['nodes'][:8])}.")
    if allowed == "front_end" and (args.node or wants_job):
        raise CommandError(f"{name} allows interactive use only on its front end.")
    if allowed == "scheduler" and args.front_end:
        raise CommandError(f"{name} allows interactive use only through its scheduler.")
    if is_fork and wants_job:
        raise CommandError(f"{name} has no scheduler to start a job.")
    if allowed == "front_end" or args.front_end or (is_fork and not args.node):
        return "front_end"
    if not is_fork and (allowed == "scheduler" or wants_job):
        return "job"
    return "node" if args.node or (site["nodes"] and not site["reservation"]) else "job"


@contextlib.contextmanager
def command(
    site: Site, args: argparse.Namespace, work: dict[str, Any], *, tty: bool = False, cpus: int = 1
) -> Iterator[list[str]]:
    """The whole argv of ssh. `work` is the part of the session's plan that says what to run."""
    where, seconds = place(site, args), 60 * _minutes(site, args)
    if where == "job" and (booked := site.get("reservation_minutes")) and not args.minutes:
        seconds = min(seconds, 60 * booked)  # A longer job could wait for the next team's booking to end.
    is_shared = where != "job" and (where == "node" or site["scheduler"] == FORK)
    adapter = ADAPTERS.get(site["scheduler"]) if where == "job" else None
    if where == "job" and not adapter:
        raise CommandError(f"This gridchallenge doesn't know {site['scheduler']}. Upgrade it.")
    plan = {
        "folder": folder(args),
        "folder_is_required": bool(args.dir),
        "seconds": seconds,
        "nice": is_shared,
        "silence": 0 if where == "job" else SILENCE_SECONDS,  # For a job, the front end watches for silence.
        "must_outlive_job": bool(adapter and adapter.kills_only_process_group),
    }
    script = session_commands.script(plan | work, site["python"], site["preamble"])
    if adapter:
        request = SessionRequest(
            seconds,
            60 * args.wait,
            tty=tty,
            unbuffered="debug" in work,
            cpus=args.cpus or cpus,
            gpus=args.gpus or 0,
            node=args.node or "",
            options=args.job_option,
            **{field: site[field] for field in ("queue", "project", "qos", "reservation")},
        )
        job = session_commands.job_plan(adapter, request, script)
        script = session_commands.script(job | {"silence": SILENCE_SECONDS}, site["python"], site["preamble"])
    line = session_commands.for_login_shell(script)
    if len(line) > LONGEST_COMMAND:
        raise CommandError("The command is too long to send. Put it in a file on the site.")
    with own_ssh.configured(site, args.key) as ssh:
        host = site["name"]
        if where == "node":
            host = args.node or random.choice(site["nodes"])
            ssh = [*ssh, *_jump_options(ssh, site, host)]
        if sys.stderr.isatty():
            say(_announcement(site, where, host, seconds, is_shared=is_shared))
        yield [*ssh, "-tt" if tty else "-T", "--", host, line]


def run(argv: list[str], **options: Any) -> int:
    with cleanup.child(argv, **options) as ssh:
        return exit_status(ssh.wait())


def exit_status(returncode: int) -> int:
    if returncode == SSH_FAILED:
        say("If ssh couldn't log in, give -i KEY, and see `gridchallenge status`.")
    return shell_status(returncode)


def _announcement(site: Site, where: str, host: str, seconds: float, *, is_shared: bool) -> str:
    places = {"front_end": f"On {host}'s front end", "node": f"On {host}", "job": f"Starting a job on {host}"}
    booking = f", in the reservation {site['reservation']}" if where == "job" and site["reservation"] else ""
    caution = " Entries are timed there too, so you have the lowest priority." if is_shared else ""
    return f"{places[where]}{booking}, for up to {seconds / 60:g} min.{caution}"


def _minutes(site: Site, args: argparse.Namespace) -> float:
    limit = site["terms"]["minutes"]
    if args.minutes and args.minutes > limit:
        raise CommandError(f"{site['name']} limits a session to {limit} min.")
    return float(args.minutes or limit)


def _jump_options(ssh: list[str], site: Site, node: str) -> list[str]:
    """The portal doesn't know the nodes' host keys. The front end, whose key is pinned, vouches for them."""
    # ssh-keyscan's own exit status is dropped, since it could be mistaken for ssh's.
    scan = [*ssh, "-T", "--", site["name"], f"ssh-keyscan -T 30 {shlex.quote(node)}; exit 0"]
    done = subprocess.run(scan, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode == SSH_FAILED:
        raise CommandError(f"Can't log in to {site['name']}: {done.stderr.strip()}")
    keys = [line for line in done.stdout.splitlines() if line.lower().startswith(f"{node.lower()} ")]
    if not keys:
        raise CommandError(f"{node} doesn't answer SSH. Choose another with --node, or give --job.")
    with Path(ssh[-1]).with_name("known_hosts").open("a") as known_hosts:
        known_hosts.writelines(f"{key}\n" for key in keys)
    return ["-o", f"HostName={node}", "-p", "22", "-l", site["account"], "-J", site["name"]]
