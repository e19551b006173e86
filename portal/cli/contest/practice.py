"""`run` and `runs`."""

import argparse
import shlex
import sys
import time
import urllib.parse
from typing import Any

from portal.cli.client import POLL_SECONDS, Client, numbered, read_file
from portal.cli.contest import shapes
from portal.cli.options import Commands, add_command, add_encoding_option
from portal.cli.output import print_json, print_result, print_table, printable, say
from portal.server.errors import CommandError, encoding_errors

MAX_QUERY = 120_000  # The web server takes a request line of 128 KiB.
TYPES = ("single", "multiple", "mpi", "java")
PASSED_ON = (
    *("event", "problem", "input", "no_input", "type", "count", "nodes", "seconds", "memory_mb"),
    *("minimum", "wait_seconds", "untimed", "case", "check", "instrument", "gpus"),
)
# Exit statuses, following those of `timeout` and `docker run`.
WRONG, STOPPED, SITE_FAULT, NOT_BUILT, CANCELLED = 123, 124, 125, 126, 130


def register(commands: Commands) -> None:
    run = add_command(commands, "run", _run, "run your code on a site, unranked", "event", "problem")
    run.add_argument("path", metavar="PATH", help="one source file, or an archive or folder, as for an entry")
    # With nargs="*", argparse would match no arguments as soon as it has read PATH, so "+" is made optional.
    words = run.add_argument("arguments", metavar="ARGUMENT", nargs="+", help="for the program, after --")
    words.required = False
    run.usage = "%(prog)s [options] PATH [-- ARGUMENT ...]"
    shapes.add_options(run, "default: your booked site, or the board's; repeat it to span sites")
    run.add_argument(
        "--minimum", type=int, metavar="N", help="across sites: start with N if the rest don't come"
    )
    run.add_argument("--wait-seconds", type=int, metavar="N", help="across sites: how long to wait for them")
    run.add_argument("--type", type=str.lower, choices=TYPES, help="default: the problem's")
    run.add_argument("--count", type=int, metavar="N", help="processes, over all the nodes")
    run.add_argument("--nodes", type=int, metavar="N")
    run.add_argument("--input", metavar="KIND", help="a public input of the problem; default: sample")
    run.add_argument("--case", metavar="NAME", help="take this case's shape, limits and public input")
    run.add_argument("--check", action="store_true", help="have the problem's checker judge the output")
    instruments = run.add_mutually_exclusive_group()
    instruments.add_argument(
        "--sanitize",
        dest="instrument",
        choices=("address", "thread"),
        help="find memory errors and undefined behaviour, or data races",
    )
    instruments.add_argument(
        "--profile", dest="instrument", action="store_const", const="profile", help="see where the time goes"
    )
    run.add_argument("--no-input", action="store_true", help="use no problem, as for the free routine")
    run.add_argument("--env", action="append", default=[], metavar="NAME=VALUE")
    run.add_argument(
        "--seconds",
        type=float,
        help="the time limit; default: the most allowed, or an entry's with --check or --case",
    )
    run.add_argument("--memory-mb", type=int, metavar="MB")
    run.add_argument("--job", metavar="FILE", help="a Slurm, PBS, Condor, RSL or WS-GRAM file; options win")
    add_encoding_option(run, "a job file")
    run.add_argument("--untimed", action="store_true", help="it may share a node, and start sooner")
    run.add_argument("--detach", action="store_true", help="don't wait for it")
    run.set_defaults(gpus=None)  # Only a job file asks for them.

    runs = add_command(commands, "runs", _runs, "list your team's practice runs, or follow one", "event")
    runs.add_argument("id", metavar="ID", type=int, nargs="?", help="print this run's output, to its end")
    actions = runs.add_mutually_exclusive_group()
    actions.add_argument("--cancel", action="store_true", help="cancel the run")
    actions.add_argument("--evidence", choices=("add", "remove"), help="for your free-routine entry")


def _run(args: argparse.Namespace) -> int:
    from portal.cli.contest import sources

    client = Client.configured()
    if args.job:
        _fill_from_job_file(client, args)
    options = {
        **{name: getattr(args, name) for name in PASSED_ON},
        **shapes.query(args),
        "arguments": shlex.join(args.arguments or []),
        "environment": shlex.join(args.env),
    }
    query = {name: str(value) for name, value in options.items() if value is not None}
    if len(urllib.parse.urlencode(query, errors="replace")) > MAX_QUERY:
        raise CommandError(
            "The arguments and the environment pass the limit of 8,000 characters. "
            "Put them in a file in your folder."
        )
    run = client.call("POST", "runs", sources.read_file_or_folder(args.path), **query)
    try:
        say(f"Practice run {run['id']} on {', '.join(run['sites'])}: {run['url']}")
        if not args.detach:
            return _follow(client, run["id"], as_json=args.json)
    except (KeyboardInterrupt, BrokenPipeError) as interruption:
        run = client.call("POST", f"runs/{run['id']}/cancel")
        if isinstance(interruption, BrokenPipeError):
            raise
        say(f"Run {run['id']} {'had ended' if run['finished'] else 'is being cancelled'}.")
    if args.json:
        print_json(run)
    return 0 if args.detach else CANCELLED


def _runs(args: argparse.Namespace) -> int:
    client = Client.configured()
    if args.id is None:
        if args.cancel or args.evidence:
            raise CommandError("Give the run's ID. `gridchallenge runs` lists them.")
        _list(client, args)
        return 0
    route = numbered("runs", args.id, "runs")
    if args.cancel:
        run = client.call("POST", f"{route}/cancel")
        said = "had ended" if run["finished"] else "is being cancelled"
    elif args.evidence:
        run = client.call("PUT" if args.evidence == "add" else "DELETE", f"{route}/evidence")
        said = f"is {'' if run['evidence'] else 'not '}evidence for your free-routine entry"
    else:
        return _follow(client, args.id, as_json=args.json)
    print_result(run, f"Run {run['id']} {said}.", as_json=args.json)
    return 0


def _list(client: Client, args: argparse.Namespace) -> None:
    runs = client.listing("runs", event=args.event)["runs"]
    limits = client.call("GET", "runs/limits", event=args.event)
    if args.json:
        print_json({"runs": runs, "limits": limits})
        return
    columns = ("id", "received_at", "file_name", "sites", "type", "count", "nodes", "state", "seconds")
    rows = [[(run | {"sites": ",".join(run["sites"])})[name] for name in columns] for run in runs]
    headings = ["ID", "RECEIVED", "FILE", "SITE", "TYPE", "COUNT", "NODES", "STATE", "SECONDS"]
    print_table(headings, rows, empty="No practice runs yet.")
    if limits["left"] is not None:
        print(f"{limits['left']} of {limits['daily_quota']} runs in 24 hours are left.")


def _follow(client: Client, number: int, *, as_json: bool) -> int:
    """The program's output goes to standard output, and everything else to standard error."""
    offset, output, last_detail = 0, "", ""
    advice = f"To follow it again: gridchallenge runs {number}"
    while True:
        run = client.get_patiently(f"runs/{number}", advice, offset=str(offset))
        offset, output = run["next_offset"], output + run["output"]
        if not as_json:
            print(printable(run["output"].replace("\r\n", "\n").replace("\r", "\n")), end="", flush=True)
        if run["finished"]:
            break
        if run["detail"] != last_detail and not output and sys.stderr.isatty():
            say(last_detail := run["detail"])
        time.sleep(POLL_SECONDS)
    if as_json:
        print_json(run | {"output": output})
    else:
        _say_ending(run, output)
    if run["verdict"] == "wrong_answer":
        return WRONG
    statuses = {"fault": SITE_FAULT, "build_failed": NOT_BUILT, "cancelled": CANCELLED, "done": 0}
    return int(statuses.get(run["state"], run["exit_status"] or STOPPED))


def _say_ending(run: dict[str, Any], output: str) -> None:
    before = "\n" if output and not output.endswith("\n") else ""
    if run["state"] == "build_failed" and not output:  # Across sites, the log has come as output.
        before += run["build_log"]
    took = "" if run["seconds"] is None else f" It took {run['seconds']:.4f} s."
    if took and (whole := run["measured"].get("process_seconds")):
        took = f" The harness reported {run['seconds']:.6g} s, of the process's {whole:.4f} s."
    say(f"{before}{run['detail']}{took}")
    if message := run["checker_message"].strip():
        say(f"The checker said: {message}")
    if run["profile"]:
        _say_profile(run["profile"], run["url"])


def _say_profile(profile: dict[str, Any], url: str) -> None:
    if not profile["samples"]:
        say(f"There is no profile. {profile['note']}")
        return
    say("  SELF  WITH CALLS  FUNCTION")
    for function in profile["functions"]:
        say(f"{function['self_percent']:5.1f}%  {function['total_percent']:9.1f}%  {function['name']}")
    say(f"The flame graph of its {profile['samples']:,} samples is at {url}")


def _fill_from_job_file(client: Client, args: argparse.Namespace) -> None:
    from testbed.formats import job_files

    try:
        with encoding_errors():
            job = job_files.read_job(read_file(args.job, job_files.MAX_BYTES, "1 MB"), args.encoding)
    except job_files.JobFileError as error:
        raise CommandError(f"{args.job}: {error}") from error
    most = client.call("GET", "runs/limits", event=args.event)
    job = job.within(
        most["max_seconds"] if args.seconds is None else None,
        most["max_memory_mb"] if args.memory_mb is None else None,
    )
    described = {
        "type": job.shape.type,
        "count": job.shape.count,
        "nodes": job.shape.nodes if job.sets_nodes else None,
        "gpus": job.shape.gpus,
        "arguments": job.arguments,
        "seconds": job.wall_seconds,
        "memory_mb": job.memory_mb,
    }
    for name, value in described.items():
        if getattr(args, name) is None:
            setattr(args, name, value)
    args.env = [*(f"{name}={value}" for name, value in job.environment.items()), *args.env]
    for note in job.notes:
        say(f"{args.job}: {note}")
    if job.executable:
        say(f"{args.job}: its executable is not used: {args.path} is built and run.")
