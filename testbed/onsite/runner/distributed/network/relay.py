"""The relay: a station on a site's front end, for the nodes of one run that can't reach each other."""

from __future__ import annotations

import json
import os
import time
from contextlib import closing, suppress
from pathlib import Path

from ...faults import SiteFault
from ...host import files
from ...job import GO, Plan, read_job
from .addresses import EVERY, LOOPBACK
from .station import Station

PLACE_FILE = "relay.json"
POLL_SECONDS = 0.25
LINGER_SECONDS = 5  # For the runners' last messages.


def start(folder: Path, seconds: float) -> str:
    """Leave a relay running for at most `seconds`, unless the job has one. Return where it is, as JSON."""
    if not (plan := read_job(folder).plan):
        raise SiteFault("Only a run across sites has a relay.")
    with suppress(FileNotFoundError):
        return (folder / PLACE_FILE).read_text()
    reader, writer = os.pipe()
    if not os.fork():
        try:
            os.close(reader)
            _detach()
            _serve(folder, plan, time.monotonic() + seconds, writer)
        except Exception as error:
            os.write(writer, str(error).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        failure = pipe.read()
    if failure:
        raise SiteFault(failure)
    return (folder / PLACE_FILE).read_text()


def _detach() -> None:
    os.setsid()
    os.chdir("/")
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nothing, descriptor)


def _serve(folder: Path, plan: Plan, deadline: float, starter: int) -> None:
    address = LOOPBACK if plan.loopback else EVERY
    with closing(Station({"site": plan.site}, plan.secret, address, plan.host)) as station:
        files.write_json(folder / PLACE_FILE, station.place)
        os.dup2(0, starter)  # This closes the pipe, and keeps its number from any socket.
        has_order = False
        while time.monotonic() < deadline and (names := _names_while_running(folder)):
            if GO in names and not has_order:
                order, has_order = json.loads((folder / GO).read_bytes()), True
                station.do(station.survey([*order["members"], *order.get("relays", [])]))
            time.sleep(POLL_SECONDS)
        deadline = time.monotonic() + LINGER_SECONDS
        while station.carried and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


def _names_while_running(folder: Path) -> list[str]:
    """The job's files, or none once it has left a result or the portal has removed it."""
    try:
        names = os.listdir(folder)  # Unlike a look-up, this makes NFS forget that a name was missing.
    except OSError:
        return []
    return names if "job.json" in names and "result.json" not in names else []
