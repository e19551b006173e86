"""Joins the local gdb to gdbserver's standard streams, which ssh carries."""

import argparse
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from portal.cli import cleanup
from portal.cli.sites import own_ssh, sessions
from portal.server.errors import CommandError, shell_status
from testbed.onsite.session import READY
from testbed.schedulers.registry import ADAPTERS


def debug(args: argparse.Namespace) -> int:
    _check(args)
    site = own_ssh.describe(args.site, args.event)
    variables = [prefix for adapter in ADAPTERS.values() for prefix in adapter.job_variables]
    debugger_plan = {"ranks": args.ranks, "rank": args.rank or 0, "job_variables": variables}
    work = {"argv": args.words, "debug": debugger_plan}
    with contextlib.ExitStack() as stack:
        argv = stack.enter_context(sessions.command(site, args, work, cpus=args.ranks or 1))
        # This process starts ssh, rather than gdb doing so, so that ssh can ask for a passphrase and wait.
        with _ignoring_interrupts():
            ssh = stack.enter_context(
                cleanup.child(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
            )
        assert ssh.stdin and ssh.stdout  # noqa: PT018
        if not _becomes_ready(ssh.stdout):
            return sessions.exit_status(ssh.wait()) or 1
        path = Path(argv[argv.index("-F") + 1]).with_name("gdb")  # In ssh's private folder.
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        listener.listen()
        threading.Thread(target=_relay, args=(listener, ssh.stdin, ssh.stdout), daemon=True).start()
        steps = ["set remotetimeout 120", f"target remote {path}", *args.ex]
        gdb = [args.gdb, "-q", *(["-batch"] if args.batch else []), *(w for s in steps for w in ("-ex", s))]
        with _ignoring_interrupts(), cleanup.child(gdb) as debugger:
            status = debugger.wait()
        with contextlib.suppress(subprocess.TimeoutExpired):
            ssh.wait(2)  # For the program's last output.
        return shell_status(status)


def _check(args: argparse.Namespace) -> None:
    if not args.words:
        raise CommandError(f"Name the program: gridchallenge debug {args.site} -- ./solve ARGUMENT")
    if args.rank is not None and not args.ranks:
        raise CommandError("--rank needs --ranks N, the number of MPI ranks to start.")
    if args.ranks and (args.rank or 0) >= args.ranks:
        raise CommandError(f"With {args.ranks} ranks, --rank goes from 0 to {args.ranks - 1}.")
    if not shutil.which(args.gdb):
        raise CommandError(f"There is no {args.gdb} on this machine. Install it, or give --gdb PROGRAM.")


@contextlib.contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """Ctrl-C is for gdb, which sets a handler of its own. ssh keeps ignoring it."""
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _becomes_ready(output: IO[bytes]) -> bool:
    """Read up to the READY line. Login scripts may print before it, and gdb must not get their output."""
    for line in output:
        if line.strip() == READY.encode():
            return True
        if line.strip():
            sys.stderr.buffer.write(line)
    return False


def _relay(listener: socket.socket, to_site: IO[bytes], from_site: IO[bytes]) -> None:
    def send() -> None:
        with contextlib.suppress(OSError), to_site:
            while data := gdb.recv(65536):
                while data:
                    data = data[to_site.write(data) :]

    with contextlib.suppress(OSError):
        gdb = listener.accept()[0]
        threading.Thread(target=send, daemon=True).start()
        while data := os.read(from_site.fileno(), 65536):
            gdb.sendall(data)
        gdb.shutdown(socket.SHUT_RDWR)
