"""Keep Slurm's reservations in step with the portal's bookings, within the policy's caps.

Only a reservation that is in the agent's record is ever changed or deleted.
"""

from __future__ import annotations

import contextlib
import datetime
import os
import re
import time
from collections.abc import Iterable

from ..activity.scheduler import SECONDS
from ..core import system
from ..core.errors import Refusal, SiteError
from ..core.policy import Policy
from ..core.record import Record
from ..request import Booking
from .plan import digest

DELETE_SECONDS = 10
Shown = dict[str, str]  # A reservation's fields, as scontrol prints them.


def reserve(policy: Policy, record: Record, generation: int, bookings: list[Booking]) -> dict[str, object]:
    _advance(record, generation, digest(bookings))
    granted: dict[str, Booking] = {}
    refused: dict[int, str] = {}
    # Existing reservations come first, so that a new booking can't push one of them over a cap.
    for booking in sorted(bookings, key=lambda booking: _name(policy, booking) not in record.reservations):
        if reason := _why_refused(policy, record, booking, list(granted.values())):
            refused[booking.id] = reason
        else:
            granted[_name(policy, booking)] = booking
    left = remove(record, set(record.reservations) - set(granted))
    shown = _show() if granted else {}
    for name, booking in granted.items():
        try:
            if left and name not in record.reservations:  # What is left would not count against the caps.
                raise SiteError(f"An earlier reservation has yet to be deleted: {min(left)}.")
            _ensure(name, booking, _accounts(policy, record, booking), record, shown.get(name))
        except SiteError as error:
            system.log(f"reservation {name}: failed: {error}")
            refused[booking.id] = str(error)
    _forget_missing(record, [name for name, booking in granted.items() if booking.id in refused])
    made = {booking.id: name for name, booking in granted.items() if booking.id not in refused}
    answers = {str(b.id): {"name": made.get(b.id), "message": refused.get(b.id, "")} for b in bookings}
    return {"reservations": answers, "held": sorted(record.reservations)}


def remove(record: Record, names: Iterable[str]) -> dict[str, str]:
    """Delete these reservations of ours, and return why any is left."""
    left = {}
    for name in sorted(names):
        try:
            _delete(name)
            del record.reservations[name]
        except SiteError as error:
            system.log(f"reservation {name}: failed: {error}")
            left[name] = str(error)
        else:
            record.save()
    return left


def _advance(record: Record, generation: int, request_digest: str) -> None:
    last = record.reserve_generation
    if generation < last or (generation == last and record.reserve_digest not in ("", request_digest)):
        raise Refusal("stale", f"Generation {generation} of the reservations is not new.", generation=last)
    record.reserve_generation, record.reserve_digest = generation, request_digest
    record.save()


def _name(policy: Policy, booking: Booking) -> str:
    return f"{policy.prefix}booking-{booking.id}"


def _accounts(policy: Policy, record: Record, booking: Booking) -> list[str]:
    active = (name for name in booking.accounts if record.accounts[name]["state"] == "active")
    return [name for name in active if not policy.denial(name)]


def _why_refused(policy: Policy, record: Record, booking: Booking, granted: list[Booking]) -> str:
    if policy.scheduler != "slurm" or not policy.max_reserved_nodes:
        return "The site's policy allows no reservations."
    if unknown := [name for name in booking.accounts if name not in record.accounts]:
        return f"{unknown[0]} is not one of the agent's accounts."
    if not _accounts(policy, record, booking):
        return "None of its accounts is active."
    if booking.end <= time.time():
        return "It is over, by the site's clock."
    if policy.end_date and datetime.date.fromtimestamp(booking.end - 1) > policy.end_date:  # noqa: DTZ012
        return f"It ends after the site's end date, {policy.end_date}."
    if booking.end - booking.start > policy.max_reservation_minutes * 60:
        return f"The site's policy allows a reservation {policy.max_reservation_minutes} minutes at most."
    if policy.reservation_partitions and booking.partition not in policy.reservation_partitions:
        return f"The site's policy allows reservations only in {', '.join(policy.reservation_partitions)}."
    if len(granted) >= policy.max_reservations:
        return f"The site's policy allows {policy.max_reservations} reservations at most."
    for moment in (booking.start, *(b.start for b in granted if booking.start < b.start < booking.end)):
        taken = sum(other.nodes for other in granted if other.start <= moment < other.end)
        if taken + booking.nodes > policy.max_reserved_nodes:
            return f"The site's policy caps the nodes reserved at one time at {policy.max_reserved_nodes}."
    return ""


def _ensure(name: str, booking: Booking, accounts: list[str], record: Record, shown: Shown | None) -> None:
    if shown is not None and name not in record.reservations:
        raise SiteError(f"The site has its own reservation called {name}.")
    record.reservations[name] = accounts
    record.save()  # Saved first, so that the run after a killed one knows that it is the agent's.
    users = sorted({*accounts, record.judge_login} - {""})
    if shown is not None and _matches(shown, booking):
        if sorted(shown.get("Users", "").split(",")) != users:
            system.log(f"reservation {name}: now for {' '.join(users)}")
            _scontrol("update", f"ReservationName={name}", f"Users={','.join(users)}")
        return
    if shown is not None:
        _delete(name)
    start = "now" if booking.start <= time.time() + 1 else _stamp(booking.start)
    fields = [f"StartTime={start}", f"EndTime={_stamp(booking.end)}", f"NodeCnt={booking.nodes}"]
    fields += [
        f"Users={','.join(users)}",
        *([f"PartitionName={booking.partition}"] * bool(booking.partition)),
    ]
    system.log(f"reservation {name}: create: {' '.join(fields)}")
    _scontrol("create", "reservation", f"ReservationName={name}", *fields)


def _forget_missing(record: Record, failed: list[str]) -> None:
    """After a time-out, a reservation may exist all the same. One query settles that for all of them."""
    if recorded := set(failed) & set(record.reservations):
        with contextlib.suppress(SiteError):
            for name in recorded - set(_show()):
                del record.reservations[name]
        record.save()


def _matches(shown: Shown, booking: Booking) -> bool:
    start, now = shown.get("StartTime", ""), int(time.time())
    on_time = _stamp(booking.start - 2) <= start <= _stamp(max(booking.start, now + 2))
    wanted = {"EndTime": _stamp(booking.end), "NodeCnt": str(booking.nodes)}
    if booking.partition:
        wanted["PartitionName"] = booking.partition
    return on_time and wanted.items() <= shown.items()


def _delete(name: str) -> None:
    deadline = time.monotonic() + DELETE_SECONDS
    while True:
        system.log(f"reservation {name}: delete, with its jobs")
        # Slurm keeps a reservation that has jobs. Only our accounts and the judge can have any there.
        system.run(["scancel", f"--reservation={name}"], seconds=SECONDS)
        try:
            _scontrol("delete", f"ReservationName={name}")
            return
        except SiteError:
            if name not in _show():
                return
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def _show() -> dict[str, Shown]:
    lines = _scontrol("--oneliner", "show", "reservation").splitlines()
    found = (dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines)
    return {fields["ReservationName"]: fields for fields in found if "ReservationName" in fields}


def _scontrol(*arguments: str) -> str:
    # In UTC, since a local time can be ambiguous.
    environment = {**os.environ, "TZ": "UTC0", "SLURM_TIME_FORMAT": "standard"}
    return system.check(["scontrol", *arguments], seconds=SECONDS, env=environment)


def _stamp(moment: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment))
