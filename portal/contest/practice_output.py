"""A practice run's output and task graph: followed on the site while it runs, and stored once it ends."""

import codecs
import dataclasses
from collections.abc import Iterator

from portal.contest import storage
from portal.contest.models.practice import PracticeRun
from testbed.jobs import following
from testbed.models.jobs import FollowedPiece
from testbed.runner.practice import OUTPUT, TASKS

MAX_BYTES = 1024 * 1024
CUT = b"\n[The output was cut at 1 MB.]\n"


@dataclasses.dataclass(frozen=True)
class Piece:
    text: str
    next_offset: int
    is_last: bool


def text(run: PracticeRun, offset: int = 0) -> Piece:
    """The output from byte `offset` on. A character that has only partly arrived waits for the next piece."""
    offset = max(offset, 0)
    content = output(run)[offset:]
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoded = decoder.decode(content, final=run.is_finished).replace("\0", "\ufffd")
    return Piece(decoded, offset + len(content) - len(decoder.getstate()[0]), run.is_finished)


def output(run: PracticeRun) -> bytes:
    return _stored(run.output_sha256) if run.is_finished else _cut(_followed(run, OUTPUT))


def tasks(run: PracticeRun, offset: int = 0) -> bytes:
    return _stored(run.tasks_sha256, offset) if run.is_finished else _followed(run, TASKS, offset)


def keep(run: PracticeRun) -> dict[str, str]:
    """Store what was followed, and return the fields that name it."""
    kept = {"output_sha256": _cut(_followed(run, OUTPUT, is_over=True)), "tasks_sha256": tasks(run)}
    return {field: storage.store(content) for field, content in kept.items() if content}


def drop_followed(run: PracticeRun) -> None:
    FollowedPiece.objects.filter(job__in=run.jobs, name__in=(OUTPUT, TASKS)).delete()


def _cut(content: bytes) -> bytes:
    return content[:MAX_BYTES] + CUT if len(content) > MAX_BYTES else content


def _followed(run: PracticeRun, name: str, offset: int = 0, *, is_over: bool = False) -> bytes:
    if run.spanning:
        return b"".join(_merged_lines(run, name, is_over=is_over))[offset:]
    return following.read(run.job, name, offset) if run.job else b""


def _merged_lines(run: PracticeRun, name: str, *, is_over: bool) -> Iterator[bytes]:
    """Several sites' whole lines in the order of their arrival, so that the result only ever grows."""
    pieces = FollowedPiece.objects.filter(job__in=run.jobs, name=name).order_by("pk")
    begun: dict[bytes, bytes] = {}
    for site, data in pieces.values_list("job__site__name", "data"):
        key = f"[{site}] ".encode()
        *lines, begun[key] = (begun.get(key, b"") + bytes(data)).split(b"\n")
        yield from ((key if name == OUTPUT else b"") + line + b"\n" for line in lines)
    if is_over:
        yield from (key + rest + b"\n" for key, rest in begun.items() if rest)


def _stored(digest: str, offset: int = 0) -> bytes:
    if not digest:
        return b""
    with storage.path(digest).open("rb") as file:
        file.seek(min(offset, storage.path(digest).stat().st_size))
        return file.read()
