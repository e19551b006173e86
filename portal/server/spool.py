"""The broker for machines without Redis: a kombu virtual transport that keeps each message in a file.

kombu's own file transport creates a message under its final name before writing it, so a worker can read an
empty file and crash. Here a rename publishes a whole message, and another decides which worker gets it.

The four methods with underscores are the interface that `virtual.AbstractChannel` asks a transport to
implement. A message is lost if its worker dies, which is harmless since the database records all work.
"""

import logging
import os
import time
import uuid
from collections import defaultdict, deque
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.exceptions import ChannelError
from kombu.transport import virtual
from kombu.utils.json import dumps, loads

log = logging.getLogger(__name__)


class Channel(virtual.Channel):
    def __init__(self, connection: Any, **kwargs: Any) -> None:
        super().__init__(connection, **kwargs)
        self._folder = Path(connection.client.transport_options["folder"])
        # Listing the folder once per message could never drain a backlog.
        self._listed: defaultdict[str, deque[Path]] = defaultdict(deque)

    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        draft = self._temporary_path()
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_text(dumps(message), encoding="utf-8")
            draft.rename(self._folder / f"{time.time_ns():020}_{uuid.uuid4().hex}.{queue}.msg")
        except OSError as error:
            if draft.exists():
                draft.unlink()
            raise ChannelError(f"Cannot write to the spool: {error}") from error

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        listed = self._listed[queue]
        if not listed:
            listed.extend(self._waiting(queue))
        while listed:
            claimed = self._temporary_path()
            try:
                return loads(listed.popleft().rename(claimed).read_bytes())
            except FileNotFoundError:
                continue  # Another worker claimed the message first.
            except ValueError:  # A power cut can leave an empty file.
                log.warning("Skipped a damaged file in %s", self._folder)
            finally:
                claimed.unlink(missing_ok=True)
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._waiting(queue))

    def _purge(self, queue: str) -> int:
        paths = self._waiting(queue)
        for path in paths:
            path.unlink(missing_ok=True)
        return len(paths)

    def _waiting(self, queue: str) -> list[Path]:
        try:
            names = sorted(os.listdir(self._folder))
        except FileNotFoundError:
            return []
        return [self._folder / name for name in names if name.partition(".")[2] == f"{queue}.msg"]

    def _temporary_path(self) -> Path:
        return self._folder / f"{uuid.uuid4().hex}.tmp"


class Transport(virtual.Transport):
    Channel = Channel
    polling_interval = 0.05
