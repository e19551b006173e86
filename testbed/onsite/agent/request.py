"""Read a request. Nothing from the portal reaches the rest of the agent without passing through here."""

from __future__ import annotations

import binascii
import json
import re
from typing import Any, NamedTuple

from .core.errors import Refusal
from .core.policy import VERBS
from .host import gridmap

PROTOCOL = 1
WITH_GENERATION = ("plan", "apply", "reserve", "teardown")  # These verbs also take the lock.
MAX_BYTES = 32_000_000
MAX_BOOKINGS = 1000
LAST_MOMENT = 2**33
MAX_CREDENTIALS = 100
MAX_CREDENTIAL_LENGTH = 65536
NAME = re.compile(r"[a-z][a-z0-9_.-]{0,31}")
KEY = re.compile(
    r"(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(?:256|384|521)|sk-(?:ssh-ed25519|ecdsa-sha2-nistp256)@openssh\.com)"
    r" ([A-Za-z0-9+/]+={0,2})"
)


class Wanted(NamedTuple):
    name: str
    active: bool
    keys: list[str]
    subjects: list[tuple[str, str]]  # As OpenSSL 3 and OpenSSL 1 spell each.


class Booking(NamedTuple):
    id: int
    start: int
    end: int
    nodes: int
    partition: str
    accounts: list[str]


class Request(NamedTuple):
    installation: str
    verb: str
    generation: int
    accounts: list[Wanted]
    names: list[str]
    preflight: bool
    expect_plan: str | None
    id: str
    process_cap: int | None
    reservations: list[Booking]
    nodes: list[str]
    record_host: str


FIELDS = {"version", *Request._fields}


def parse(data: bytes) -> Request:
    _require(len(data) <= MAX_BYTES, f"The request is larger than {MAX_BYTES // 1_000_000} MB")
    try:
        body = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Refusal("invalid", f"The request is not JSON: {error}") from None
    _require(isinstance(body, dict), "The request must be a JSON object")
    version = _field(body, "version", int)
    _require(
        version == PROTOCOL, f"This agent speaks version {PROTOCOL}; a site's administrator can upgrade it"
    )
    _only(body, FIELDS, "The request")
    verb = _field(body, "verb", str)
    _require(verb in VERBS, "Unknown verb", verb)
    generation = _field(body, "generation", int, None if verb in WITH_GENERATION else 0)
    _require(0 <= generation < 2**63, "The generation is out of range")
    listed = _field(body, "accounts", list, None if verb in ("plan", "apply") else [])
    accounts = sorted((_account(account) for account in listed), key=lambda account: account.name)
    for first, second in zip(accounts, accounts[1:]):
        _require(first.name != second.name, "An account is listed twice", first.name)
    names = _field(body, "names", list, None if verb in ("selftest", "teardown") else [])
    label = _field(body, "id", str, "")
    _require(re.fullmatch(r"[A-Za-z0-9-]{0,64}", label), "Not a request's id", label)
    cap = None if body.get("process_cap") is None else _field(body, "process_cap", int)
    _require(cap is None or cap > 0, "The process cap must be positive", cap)
    listed_bookings = _field(body, "reservations", list, None if verb == "reserve" else [])
    _require(len(listed_bookings) <= MAX_BOOKINGS, f"There are over {MAX_BOOKINGS} reservations")
    bookings = sorted(map(_booking, listed_bookings))
    _require(len({booking.id for booking in bookings}) == len(bookings), "A reservation is listed twice")
    nodes = _field(body, "nodes", list, [])
    _require(all(isinstance(node, str) for node in nodes), "'nodes' must be a list of names")
    return Request(
        installation=_field(body, "installation", str),
        verb=verb,
        generation=generation,
        accounts=accounts,
        names=sorted({_name(name) for name in names}),
        preflight=_field(body, "preflight", bool, False),
        expect_plan=None if body.get("expect_plan") is None else _field(body, "expect_plan", str),
        id=label,
        process_cap=cap,
        reservations=bookings,
        nodes=nodes,
        record_host=_field(body, "record_host", str, ""),
    )


def is_key(text: object) -> bool:
    """Whether `text` is one bare public key: no options, comment or second line."""
    match = KEY.fullmatch(text) if isinstance(text, str) and len(text) <= MAX_CREDENTIAL_LENGTH else None
    if not match or len(match[2]) % 4:
        return False
    return binascii.a2b_base64(match[2]).startswith(len(match[1]).to_bytes(4, "big") + match[1].encode())


def _account(body: Any) -> Wanted:
    _only(body, {"name", "state", "keys", "subjects"}, "An account")
    name = _name(body.get("name"))
    state = body.get("state")
    _require(state in ("active", "suspended"), f"{name}: unknown state", state)
    keys, subjects = _field(body, "keys", list, []), _field(body, "subjects", list, [])
    _require(
        max(len(keys), len(subjects)) <= MAX_CREDENTIALS, f"{name}: over {MAX_CREDENTIALS} keys or subjects"
    )
    # The value isn't repeated in the message: it could be a private key.
    _require(all(map(is_key, keys)), f"{name}: a key is not of the form 'TYPE BASE64'")
    spellings = {_subject(subject, name) for subject in subjects}
    return Wanted(name, state == "active", sorted(set(keys)), sorted(spellings))


def _booking(body: Any) -> Booking:
    _only(body, set(Booking._fields), "A reservation")
    key, start, end, nodes = (_field(body, name, int) for name in ("id", "start", "end", "nodes"))
    _require(0 < key < 2**63 and 0 < nodes < 2**31, "A reservation's id or nodes are out of range")
    _require(0 < start < end < LAST_MOMENT, f"Reservation {key}: its times are out of order or range")
    partition = _field(body, "partition", str, "")
    _require(re.fullmatch(r"[A-Za-z0-9_.@:+-]{0,100}", partition), "Not a partition's name", partition)
    return Booking(key, start, end, nodes, partition, sorted(set(map(_name, _field(body, "accounts", list)))))


def _subject(body: Any, name: str) -> tuple[str, str]:
    _only(body, {"dn", "dn_openssl1"}, "A subject")
    dn = _field(body, "dn", str)
    spellings = dn, _field(body, "dn_openssl1", str, "") or dn
    for spelling in spellings:
        valid = len(spelling) <= MAX_CREDENTIAL_LENGTH and gridmap.is_subject(spelling)
        _require(valid, f"{name}: not a subject that Globus could look up", spelling)
    return spellings


def _name(name: object) -> str:
    _require(isinstance(name, str) and NAME.fullmatch(name), "Not an account name", name)
    return str(name)


def _field(body: dict[str, Any], name: str, kind: type, default: object = None) -> Any:
    value = default if body.get(name) is None else body[name]
    if type(value) is not kind:
        raise Refusal("invalid", f"'{name}' is missing or is not of type {kind.__name__}.")
    return value


def _only(body: Any, fields: set[str], what: str) -> None:
    _require(isinstance(body, dict), f"{what} must be a JSON object")
    if not body.keys() <= fields:
        _require(False, f"{what} has a field that the portal can't set", *sorted(body.keys() - fields)[:1])


def _require(condition: object, message: str, *shown: object) -> None:
    if not condition:
        raise Refusal("invalid", f"{message}: {shown[0]!a:.100}." if shown else f"{message}.")
