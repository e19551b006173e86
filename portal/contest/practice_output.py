"""A practice run's output and task graph: followed on the site while it runs, and stored once it ends."""

import codecs
import dataclasses

from portal.contest import storage
from portal.contest.models.practice import PracticeRun
from testbed.jobs import following

OUTPUT, TASKS = "output.log", "tasks.jsonl"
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
    if run.is_finished:
        return _stored(run.output_sha256)
    content = _followed(run, OUTPUT)
    return content[:MAX_BYTES] + CUT if len(content) > MAX_BYTES else content


def tasks(run: PracticeRun, offset: int = 0) -> bytes:
    return _stored(run.tasks_sha256, offset) if run.is_finished else _followed(run, TASKS, offset)


def has_tasks(run: PracticeRun) -> bool:
    return bool(run.tasks_sha256 if run.is_finished else tasks(run))


def keep(run: PracticeRun) -> dict[str, str]:
    """Store what was followed, and return the fields that name it."""
    kept = {"output_sha256": output(run), "tasks_sha256": tasks(run)}
    return {field: storage.store(content) for field, content in kept.items() if content}


def drop_followed(run: PracticeRun) -> None:
    if run.job:
        run.job.followed.all().delete()


def _followed(run: PracticeRun, name: str, offset: int = 0) -> bytes:
    return following.read(run.job, name, offset) if run.job else b""


def _stored(digest: str, offset: int = 0) -> bytes:
    if not digest:
        return b""
    with storage.path(digest).open("rb") as file:
        file.seek(min(offset, storage.path(digest).stat().st_size))
        return file.read()
