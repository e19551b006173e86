"""Where a pool's jobs go: the host and scheduler behind Swift's provider, URL and job manager."""

import ipaddress
import re
import unicodedata
from typing import NamedTuple

# Providers that only reach a machine. With nothing after them, the job runs on that machine itself.
_TRANSPORTS = {"local", "ssh", "ssh-cl", "gt2", "gt4", "gt5", "gram", "globus", "fork", "managedfork"}
_ALIASES = {
    **dict.fromkeys(["torque", "pbspro", "openpbs", "lcgpbs"], "pbs"),
    **dict.fromkeys(["ge", "uge", "gridengine", "lcgsge"], "sge"),
    **dict.fromkeys(["htcondor", "lcgcondor"], "condor"),
}
_URL = re.compile(r"(?:[\w+-]+://)?(?:[\w.-]+@)?(\[[0-9A-Fa-f:.]+\]|[^:/]*)(?::([0-9]{1,5}))?([:/].*)?")
_SERVICE = re.compile(r":?/jobmanager(?:-([a-z]\w*)(?:-([\w.-]+))?)?/?(?::.*)?", re.IGNORECASE)
_SERVICE_VARIANTS = ("poll", "seg")  # How a job manager watches its jobs. Any other last word is a queue.
_HOST = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}(?:\.[a-z0-9][a-z0-9_-]{0,62})*")


class Contact(NamedTuple):
    host: str | None
    ssh_port: int | None
    scheduler: str | None


class GramContact(NamedTuple):
    host: str
    scheduler: str | None  # None for the site's default job manager, which the string doesn't name.
    queue: str


def read_gram_contact(text: str) -> GramContact | None:
    """Read `host[:port]/jobmanager[-scheduler[-queue]][:subject]`. Its port is never SSH's."""
    parts = _URL.fullmatch(unicodedata.normalize("NFKC", text).strip().strip("\"'<>\ufeff"))
    service = _SERVICE.fullmatch(parts[3] or "") if parts else None
    if not (parts and service and (host := _host(parts[1]))):
        return None
    named = (service[1] or "").lower()
    scheduler = "fork" if named in _TRANSPORTS else _ALIASES.get(named, named)
    queue = service[2] or ""
    return GramContact(host, scheduler or None, "" if queue in _SERVICE_VARIANTS else queue)


def read_contact(attributes: dict[str, str]) -> Contact:
    """Read the attributes of an <execution> element."""
    provider, manager = attributes.get("provider", "").lower(), attributes.get("jobmanager", "").lower()
    url = attributes.get("url", "")
    parts = _URL.fullmatch(url)
    host = _host(parts[1]) if parts else None
    by_ssh = (manager if provider.startswith("coaster") else provider).startswith("ssh")
    port = int(parts[2]) if parts and parts[2] and host and by_ssh and provider != "coaster-persistent" else 0

    service = re.search(r"/jobmanager-([a-z]\w*)", url.lower())
    named = re.sub(r"^.*jobmanager-?", "", manager.rpartition(":")[2].strip())
    scheduler = named or ("" if provider.startswith("coaster") else provider)
    if service and (not scheduler or scheduler in _TRANSPORTS):
        scheduler = service[1]
    scheduler = "fork" if scheduler in _TRANSPORTS else _ALIASES.get(scheduler, scheduler)
    known = re.fullmatch("[a-z][a-z0-9-]{0,30}", scheduler)
    return Contact(host, port if 0 < port < 65536 else None, scheduler if known else None)


def _host(text: str) -> str | None:
    if text.startswith("["):
        try:
            return str(ipaddress.IPv6Address(text[1:-1]))
        except ValueError:
            return None
    host = text.lower().removesuffix(".")
    return host if len(host) <= 253 and _HOST.fullmatch(host) and host not in ("none", "null") else None
