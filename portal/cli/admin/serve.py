"""`serve`, `demo` and `manage`: the commands that run on the portal's own machine."""

import argparse
import os

from portal.cli.options import Commands, add_command, add_data_option
from portal.server.errors import CommandError

MAX_PEOPLE = 2000


def register(commands: Commands) -> None:
    serve = add_command(commands, "serve", _serve, "run the portal", json=False)
    demo = add_command(
        commands, "demo", _demo, "run the portal with lab sites and a sample event", json=False
    )
    manage = add_command(commands, "manage", _manage, "run one of Django's commands", json=False)
    for parser in (serve, demo, manage):
        add_data_option(parser, demo=parser is demo)
    for parser in (serve, demo):
        parser.add_argument(
            "--port", type=int, default=8000, metavar="N", help="default: 8000; 0 for any free one"
        )
        parser.add_argument("--bind", default="127.0.0.1", metavar="ADDRESS", help="default: %(default)s")
    demo.add_argument("--sites", type=int, metavar="N", help="default: 3, or as many as last time")
    demo.add_argument(
        "--slurm", action="append", default=[], metavar="SITE", help="give this site Slurm and two nodes"
    )
    demo.add_argument(
        "--cpus", type=int, default=0, metavar="N", help="keep each node to N CPUs, so that more sites help"
    )
    demo.add_argument(
        "--campus",
        action="store_true",
        help="use one site: a campus cluster with LDAP, Lmod, Slurm and Open MPI",
    )
    demo.add_argument(
        "--course", action="store_true", help="show a term in progress, with deadlines, points and reports"
    )
    demo.add_argument(
        "--sudo", action="store_true", help="run the lab's sites, and nothing else, through sudo"
    )
    demo.add_argument("--no-samples", action="store_true", help="start with an empty leaderboard")
    demo.add_argument(
        "--people", type=_people, default=0, metavar="N", help="add N logins for scripts, with no quota"
    )
    demo.add_argument(
        "--problems",
        type=_problems,
        default=[],
        metavar="NAME,...",
        help="also open these bundled problems, such as matmul,particles,stations, and enter their samples",
    )
    manage.add_argument("arguments", nargs=argparse.REMAINDER, metavar="COMMAND ...")


def _people(text: str) -> int:
    if not (text.isdecimal() and int(text) <= MAX_PEOPLE):
        raise argparse.ArgumentTypeError(f"give a number from 0 to {MAX_PEOPLE}")
    return int(text)


def _problems(text: str) -> list[str]:
    from portal.contest.formats.problems import packages

    names, known = list(dict.fromkeys(name.strip() for name in text.split(","))), packages.bundled()
    if unknown := [name for name in names if name not in known]:
        raise argparse.ArgumentTypeError(
            f"no bundled problem is called {unknown[0]!r}. There are: {', '.join(known)}"
        )
    return names


def _serve(args: argparse.Namespace) -> None:
    from portal.server.serving.server import serving

    with serving(args.data, args.bind, args.port) as server:
        server.migrate()
        from accounts.people import first_start

        token = first_start.new_token()
        server.start()
        server.wait_until_answering()
        print(f"Grid Challenge is at {server.url}, with its data in {server.data_dir}. Ctrl-C stops it.")
        if token:
            print(f"Create the organiser with this one-time link:\n  {server.url}/setup/{token}/")
        print(end="", flush=True)
        server.run_until_stopped()


def _demo(args: argparse.Namespace) -> None:
    from portal.demo.run import run

    if args.campus and (args.sites is not None or args.slurm or args.cpus):
        raise CommandError("The campus is the only site, so leave out --sites, --slurm and --cpus.")
    run(
        args.data,
        args.bind,
        args.port,
        args.sites,
        sudo=args.sudo,
        slurm=args.slurm,
        cpus=args.cpus,
        campus=args.campus,
        is_course=args.course,
        samples=not args.no_samples,
        people=args.people,
        problems=args.problems,
    )


def _manage(args: argparse.Namespace) -> None:
    from django.core.management import execute_from_command_line

    if not args.data.is_dir():
        raise CommandError(f"There is no data folder {args.data}. Name it with --data.")
    os.environ.update(GRIDCHALLENGE_DATA=str(args.data), DJANGO_SETTINGS_MODULE="portal.settings")
    execute_from_command_line(["gridchallenge manage", *args.arguments])
