"""`gridchallenge lab`: start, break and enter the throwaway sites."""

from __future__ import annotations

import argparse
import dataclasses
import os
import shlex
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from portal.cli.options import Commands, add_command, add_data_option, add_group
from portal.cli.output import print_json, print_table
from portal.server.errors import CommandError, shell_status

if TYPE_CHECKING:
    from testbed.lab import Lab, LabSite, SiteSpec
    from testbed.lab.model import Scheduler

DEFAULT_SITES = 3
Action = Callable[["Lab", argparse.Namespace], int | None]


def register(commands: Commands) -> None:
    verbs = add_group(commands, "lab", "run real throwaway sites on this machine")

    def add(name: str, action: Action, summary: str, *, json: bool = False) -> argparse.ArgumentParser:
        parser = add_command(verbs, name, lambda args: _perform(action, args), summary, json=json)
        add_data_option(parser, demo=True)
        parser.set_defaults(sudo=False)
        return parser

    up = add("up", _up, "start the sites, and leave them running", json=True)
    size = up.add_mutually_exclusive_group()
    size.add_argument("--grid", action="store_true", help="nine joined Slurm sites, five with private nodes")
    size.add_argument("--sites", type=int, metavar="N", help=f"default: the lab's own, or {DEFAULT_SITES}")
    for flag, text in {
        "--slurm": "make this new site a Slurm cluster",
        "--accounting": "make this new site a Slurm cluster that enforces associations",
        "--sge": "make this new site a Grid Engine cluster",
        "--condor": "make this new site an HTCondor pool (needs GRIDCHALLENGE_CONDOR_TREE)",
        "--campus": "make this new site a campus cluster, with LDAP, Lmod, Open MPI and two login nodes",
        "--gatekeeper": "give this new site a Globus gatekeeper",
        "--public": "join this new site, with its nodes, to the network between the sites",
        "--private": "join only this new cluster's front end to that network",
    }.items():
        up.add_argument(flag, action="append", default=[], metavar="NAME", help=text)
    up.add_argument("--cpus", type=int, default=0, metavar="N", help="of each new node; default: all")
    up.add_argument("--sudo", action="store_true", help="run the lab, and nothing else, through sudo")
    down = add("down", _down, "end every site")
    down.add_argument("--destroy", action="store_true", help="also delete the sites' accounts and files")
    add("stop", _stop, "cut one site's power").add_argument("name", metavar="NAME")
    add("start", _start, "start a stopped site").add_argument("name", metavar="NAME")
    shell = add("shell", _shell, "open a shell in a site, or run a command there")
    shell.add_argument("name", metavar="NAME")
    _add_shell_options(shell)
    shell.add_argument("words", nargs=argparse.REMAINDER, metavar="-- COMMAND").required = False
    shell.set_defaults(run=lambda args: _perform(_shell, _with_late_options(args)))
    add("status", _status, "list the sites", json=True)


def _add_shell_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--user", default="root", help="default: %(default)s")
    parser.add_argument("--node", help="a back-end node (default: the front end)")


def _with_late_options(args: argparse.Namespace) -> argparse.Namespace:
    """Parse the options after NAME. REMAINDER swallows them, but is needed to keep a command's own `--`."""
    words = args.words
    if words and words[0].startswith("-"):
        end = words.index("--") if "--" in words else len(words)
        parser = argparse.ArgumentParser(usage="gridchallenge lab shell NAME [OPTIONS] [-- COMMAND]")
        add_data_option(parser, demo=True)
        _add_shell_options(parser)
        parser.parse_args(words[:end], args)
        args.words = words[end + 1 :]
    return args


def _perform(action: Action, args: argparse.Namespace) -> int | None:
    from testbed.lab import Lab, LabError

    try:
        return action(Lab(args.data.expanduser() / "lab", sudo=args.sudo), args)
    except LabError as error:
        raise CommandError(str(error)) from error


def _up(lab: Lab, args: argparse.Namespace) -> None:
    from testbed.lab import detect

    sites = lab.up(_requested_specs(lab, args), detach=True)
    if not sites[0].isolated:
        support = detect()
        reason = support.reason if support.mode == "plain" else "This lab was made without namespaces."
        print(f"{reason} It has one site, which is your own account and is not isolated.", file=sys.stderr)
        if support.mode != "plain" or support.sudo_would_help:
            data = f"--data {shlex.quote(str(args.data))}"
            again = f"gridchallenge lab up {data}{' --sudo' if support.sudo_would_help else ''}"
            print(f"For separate sites: gridchallenge lab down {data} --destroy && {again}", file=sys.stderr)
    _status(lab, args)


def _requested_specs(lab: Lab, args: argparse.Namespace) -> list[SiteSpec]:
    from testbed.lab import MAX_SITES, SiteSpec, grid_specs, site_names

    if args.grid:
        kinds = ("slurm", "accounting", "sge", "condor", "campus", "gatekeeper", "public", "private")
        if given := [kind for kind in kinds if getattr(args, kind)]:
            raise CommandError(f"--grid sets every site's kind, so it can't go with --{given[0]}.")
        return [dataclasses.replace(spec, cpus=args.cpus) for spec in grid_specs()]
    if both := set(args.public) & set(args.private):
        raise CommandError(f"{min(both)} can't be both public and private.")
    existing = {spec.name: spec for spec in lab.specs()}
    if args.sites is None:
        names = list(existing) or ([] if args.campus else site_names(DEFAULT_SITES))
    elif 1 <= args.sites <= MAX_SITES:
        names = site_names(args.sites)
    else:
        raise CommandError(f"--sites takes 1 to {MAX_SITES}, not {args.sites}.")
    names += [name for name in dict.fromkeys(args.campus) if name not in names]
    asked: dict[Scheduler, list[str]] = {
        "slurm": args.slurm + args.accounting + args.campus,
        "sge": args.sge,
        "condor": args.condor,
    }
    schedulers: dict[str, Scheduler] = {}
    for scheduler, chosen in asked.items():
        for name in chosen:
            if schedulers.setdefault(name, scheduler) != scheduler:
                raise CommandError(f"{name} can't have both {schedulers[name]} and {scheduler}.")
    special = [*schedulers, *args.gatekeeper, *args.public, *args.private]
    if unknown := [name for name in special if name not in names]:
        raise CommandError(f"The lab has no site {unknown[0]!r}; it has {', '.join(names)}.")
    return [
        existing[name]
        if name in existing and name not in special and args.cpus in (0, existing[name].cpus)
        else SiteSpec(
            name,
            scheduler=schedulers.get(name, "fork"),
            gatekeeper=name in args.gatekeeper,
            accounting=name in args.accounting,
            campus=name in args.campus,
            wan="public" if name in args.public else "private" if name in args.private else "",
            cpus=args.cpus,
        )
        for name in names
    ]


def _down(lab: Lab, args: argparse.Namespace) -> None:
    if not lab.specs():
        print(f"There is no lab in {lab.folder}.")
    elif args.destroy:
        lab.destroy()
        print("The lab is deleted.")
    else:
        lab.down()
        print(f"The lab is down. Its sites are kept in {lab.folder}.")


def _stop(lab: Lab, args: argparse.Namespace) -> None:
    lab.stop(args.name)
    print(f"{args.name} is stopped.")


def _start(lab: Lab, args: argparse.Namespace) -> None:
    lab.start(args.name)
    print(f"{args.name} is running.")


def _shell(lab: Lab, args: argparse.Namespace) -> int:
    words = args.words
    if not words and sys.stdin.isatty():
        # `script` gives the shell a terminal of the site's own, and so job control.
        term = os.environ.get("TERM", "dumb")
        words = ["env", f"TERM={term}", "script", "-qec", "exec bash -l", "/dev/null"]
    return shell_status(lab.attach(args.name, words or ["bash", "-l"], user=args.user, node=args.node))


def _status(lab: Lab, args: argparse.Namespace) -> None:
    sites = lab.sites()
    if args.json:
        print_json({"sites": [dataclasses.asdict(site) for site in sites]})
    else:
        empty = f"There is no lab in {lab.folder}. `gridchallenge lab up` starts one."
        print_table(("SITE", "STATE", "SSH", "SCHEDULER", "NODES", "NOTES"), map(_row, sites), empty=empty)


def _row(site: LabSite) -> tuple[str, ...]:
    notes = f"gatekeeper {site.gatekeeper}" if site.gatekeeper else "" if site.isolated else "not isolated"
    if site.campus:
        notes = "campus; " + ", ".join(f"{host} on port {port}" for host, port in site.own_ports.items())
    if site.wan:
        notes = "; ".join(filter(None, [notes, f"{site.wan}, at {site.wan_address}"]))
    state = "running" if site.running else "stopped"
    return site.name, state, f"{site.host}:{site.port}", site.scheduler, ",".join(site.nodes), notes
