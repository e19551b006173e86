"""A practice run's output and task graph: followed on the site while it runs, and stored once it ends."""

import codecs
import dataclasses
from collections.abc import Iterator

from accounts.formats import terminal
from portal.contest.models import storage
from portal.contest.models.practice import PracticeRun
from testbed.jobs import following
from testbed.models.jobs import OutputChunk
from testbed.onsite.runner.practice import OUTPUT, TASKS

MAX_BYTES = 1024 * 1024
CUT = b"\n[The output was cut at 1 MB.]\n"


@dataclasses.dataclass(frozen=True)
class Piece:
    text: str
    next_offset: int
    is_last: bool


def text(practice: PracticeRun, offset: int = 0) -> Piece:
    """The output from byte `offset` on. A character or a colour code that has partly arrived waits."""
    offset = max(offset, 0)
    content = output(practice)[offset:]
    if not practice.is_finished:
        content = content[: len(content) - terminal.unfinished_length(content)]
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoded = decoder.decode(content, final=practice.is_finished).replace("\0", "\ufffd")
    return Piece(decoded, offset + len(content) - len(decoder.getstate()[0]), practice.is_finished)


def output(practice: PracticeRun) -> bytes:
    return _stored(practice.output_sha256) if practice.is_finished else _cut(_followed(practice, OUTPUT))


def tasks(practice: PracticeRun, offset: int = 0) -> bytes:
    return (
        _stored(practice.tasks_sha256, offset) if practice.is_finished else _followed(practice, TASKS, offset)
    )


def keep(practice: PracticeRun) -> dict[str, str]:
    """Store the output and the task graph, and return the fields that name the stored files."""
    kept = {"output_sha256": _cut(_followed(practice, OUTPUT, is_over=True)), "tasks_sha256": tasks(practice)}
    return {field: storage.store(content) for field, content in kept.items() if content}


def drop_chunks(practice: PracticeRun) -> None:
    OutputChunk.objects.filter(job__run=practice.run_id, name__in=(OUTPUT, TASKS)).delete()


def _cut(content: bytes) -> bytes:
    return content[:MAX_BYTES] + CUT if len(content) > MAX_BYTES else content


def _followed(practice: PracticeRun, name: str, offset: int = 0, *, is_over: bool = False) -> bytes:
    if practice.run is None:
        return b""
    if practice.run.is_multi_site:
        return b"".join(_merged_lines(practice, name, is_over=is_over))[offset:]
    return following.read(practice.run.leader, name, offset)


def _merged_lines(practice: PracticeRun, name: str, *, is_over: bool) -> Iterator[bytes]:
    """Several sites' whole lines in the order of their arrival, so that the result only ever grows."""
    chunks = OutputChunk.objects.filter(job__run=practice.run_id, name=name).order_by("pk")
    begun: dict[bytes, bytes] = {}
    for site, data in chunks.values_list("job__site__name", "data"):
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
