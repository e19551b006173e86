"""Where a node or a front end listens, and the addresses at which others may try to reach it."""

from __future__ import annotations

import fcntl
import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...faults import SiteFault
from ...job import MAX_ADDRESSES

LOOPBACK, EVERY = "127.0.0.1", "0.0.0.0"
SIOCGIFADDR = 0x8915


def of_node(*, loopback: bool) -> str:
    name = os.environ.get("GRIDCHALLENGE_ADDRESS") or (LOOPBACK if loopback else EVERY)
    try:
        return socket.gethostbyname(name)
    except (OSError, UnicodeError) as error:
        raise SiteFault(
            f"{name} has no IPv4 address. Correct GRIDCHALLENGE_ADDRESS in the site's preamble."
        ) from error


def offered(bound: str, public_name: str) -> tuple[list[str], list[str]]:
    """The addresses to offer, best first, and those of them that are on none of this host's interfaces."""
    if bound != EVERY:
        return [bound], []
    own = of_interfaces()
    found = dict.fromkeys([*resolved(socket.gethostname()), *resolved(public_name), *own])
    usable = [address for address in found if not address.startswith("127.")][:MAX_ADDRESSES]
    return usable or [LOOPBACK], [address for address in usable if address not in own]


def on_loopback(place: Mapping[str, Any]) -> dict[str, Any]:
    return {**place, "addresses": [one for one in place["addresses"] if one.startswith("127.")]}


def resolved(name: str) -> list[str]:
    try:
        return socket.gethostbyname_ex(name)[2][:2] if name else []
    except (OSError, UnicodeError):
        return []


def of_interfaces() -> list[str]:
    found = []
    with socket.socket(type=socket.SOCK_DGRAM) as asker:
        for _, name in socket.if_nameindex():
            with suppress(OSError):  # It has no IPv4 address.
                answer = fcntl.ioctl(asker, SIOCGIFADDR, os.fsencode(name).ljust(40, b"\0"))
                found.append(socket.inet_ntoa(answer[20:24]))
    return found
