"""The agent's replies. A site is someone else's machine, so nothing reaches the database unchecked."""

import json
import re
from datetime import date
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, FailFast, Field, ValidationError
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12.

from testbed import ssh

MAX_BYTES = 32_000_000
MAX_TEXT = 4000
MAX_ACCOUNTS = 100_000
MAX_LINES_TRIED = 20
# Control characters drive terminals; PostgreSQL refuses NUL; UTF-8 has no surrogates.
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


class AgentError(ssh.SshError):
    def __init__(self, code: str, message: str, generation: int | None = None) -> None:
        super().__init__(message)
        self.code, self.generation = code, generation


def clean(text: str) -> str:
    return UNSAFE.sub("?", text[:MAX_TEXT])


def _one_line(text: str) -> str:
    return " ".join(clean(text).split())


Text = Annotated[str, AfterValidator(clean)]
Line = Annotated[str, AfterValidator(_one_line)]
Lines = Annotated[list[Line], Field(max_length=200)]
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.+-]{1,40}$")]
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.-]{0,31}$")]
Names = Annotated[list[Name], Field(max_length=MAX_ACCOUNTS)]
Count = Annotated[int, Field(ge=0, lt=2**62)]
Amount = Annotated[float, Field(ge=0, lt=2**62, allow_inf_nan=False)]


class Reply(BaseModel):
    model_config = ConfigDict(defer_build=True)

    agent_version: Word


class Error(TypedDict):
    code: Word
    message: Line


class Refusal(Reply):
    error: Error
    generation: Count | None = None


class Policy(BaseModel):
    prefix: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.-]{0,23}$")]
    uid_range: tuple[Count, Count]
    max_accounts: Count
    end_date: date | None
    verbs: Annotated[list[Word], Field(max_length=50)]
    grid_mapfile: Line | None
    paused: bool
    max_jobs: Count | None
    max_node_hours: Amount | None
    max_process_cap: Count
    max_reserved_nodes: Count
    login_nodes: Lines = []  # Apart from the one that keeps the record.


class Finding(TypedDict):
    check: Word
    ok: bool
    seen: Text
    request: Text


class Hello(Reply):
    policy: Policy
    generation: Count
    preflight: Annotated[list[Finding], Field(max_length=50)] = []


class Change(TypedDict):
    account: Name
    action: Word
    detail: Line
    drift: bool


class Answer(TypedDict):
    state: Literal["ready", "suspended", "conflict", "failed"]
    uid: Count | None
    messages: Lines
    subject_conflicts: Lines
    unverified: Lines


class Outcome(Reply):
    """The reply to `plan` or `apply`."""

    changes: Annotated[list[Change], Field(max_length=MAX_ACCOUNTS)]
    plan_digest: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    accounts: Annotated[dict[str, Answer], FailFast()]
    unlisted: Names
    record_host: Annotated[Line, Field(max_length=253)] = ""  # From agent 1.3.


ReservationName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,99}$")]


class ReservationResult(TypedDict):
    name: ReservationName | None
    message: Line


class Reserved(Reply):
    reservations: Annotated[dict[str, ReservationResult], FailFast()]
    held: Annotated[list[ReservationName], Field(max_length=MAX_ACCOUNTS)]


class Quiet(Reply):
    unwatched: Lines


class Step(TypedDict):
    step: Word
    ok: bool
    output: Text


class Selftest(TypedDict):
    ok: bool
    steps: Annotated[list[Step], Field(min_length=1, max_length=10)]


class Selftests(Reply):
    selftests: Annotated[dict[str, Selftest], FailFast()]


class Process(TypedDict):
    pid: Count
    command: Line
    cpu_seconds: Amount
    memory_bytes: Count


class Used(TypedDict):
    cpu_seconds: Amount
    batch_cpu_seconds: Amount | None
    disk_bytes: Count | None
    processes: Annotated[list[Process], Field(max_length=50)]


class Usage(Reply):
    usage: Annotated[dict[str, Used], FailFast()]


class Remainder(TypedDict):
    account: Name
    what: Word
    detail: Line


class Report(Reply):
    """The reply to `teardown`."""

    gone: Names
    remains: Annotated[list[Remainder], Field(max_length=MAX_ACCOUNTS)]


R = TypeVar("R", bound=Reply)


def find(output: bytes) -> dict[str, Any] | None:
    """Find the reply among whatever login scripts or sudo printed. An uploaded file may be UTF-16."""
    encoding = "utf-16" if output[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    text, decoder = output[:MAX_BYTES].decode(encoding, errors="replace").lstrip(), json.JSONDecoder()
    starts = [line.start() for line in re.finditer(r"(?m)^\{", text)]
    for start in reversed(starts[-MAX_LINES_TRIED:]):
        try:
            body, _ = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        if isinstance(body, dict) and ("ok" in body or "verb" in body):
            return body
    return None


def read(body: dict[str, Any], kind: type[R]) -> R:
    """Raises AgentError if the agent refused, or if the reply is malformed."""
    try:
        if body.get("ok") is True:
            return kind.model_validate(body)
        refusal = Refusal.model_validate(body)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = _one_line(".".join(map(str, first["loc"])))[:100]
        raise AgentError("malformed", f"The agent's reply is malformed at {place}: {first['msg']}.") from None
    raise AgentError(
        refusal.error["code"], f"The agent refused: {refusal.error['message']}", refusal.generation
    )
