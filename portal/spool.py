"""The broker for machines without Redis: kombu's file transport, made safe for several processes.

Stock kombu creates a message or a binding under its final name before writing it, so a reader can find an
empty file and die of it. Here every file appears whole, by rename, and a rename also decides who gets it.

Celery selects this with `broker_url = "filesystem://"`, `broker_transport = "portal.spool:Transport"` and
`broker_transport_options = transport_options(folder)`. A message that was taken is gone even if its worker
dies, which is fine where the database is the truth.
"""

import hashlib
import logging
import os
import time
import uuid
from collections import defaultdict, deque
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.exceptions import ChannelError
from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.05


def transport_options(folder: Path) -> dict[str, Any]:
    """Return the options that keep the spool in `folder`, which is created on first use."""
    return {
        "data_folder_in": str(folder / "messages"),
        "data_folder_out": str(folder / "messages"),
        "control_folder": str(folder / "bindings"),
        "polling_interval": POLL_SECONDS,
    }


class Channel(filesystem.Channel):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._messages = Path(self.data_folder_in)
        # Listing the folder once per message could never drain a backlog.
        self._listed: defaultdict[str, deque[str]] = defaultdict(deque)

    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:  # type: ignore[override]
        _publish(self._messages / f"{time.time_ns():020}_{uuid.uuid4().hex}.{queue}.msg", message)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        listed = self._listed[queue]
        if not listed:
            listed.extend(self._waiting(queue))
        while listed:
            claimed = _scratch(self._messages)
            try:
                (self._messages / listed.popleft()).rename(claimed)
            except FileNotFoundError:
                continue  # Another consumer was first.
            message = _read(claimed)
            claimed.unlink(missing_ok=True)
            if message is not None:
                return message
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._waiting(queue))

    def _purge(self, queue: str) -> int:
        names = self._waiting(queue)
        for name in names:
            (self._messages / name).unlink(missing_ok=True)
        return len(names)

    def _waiting(self, queue: str) -> list[str]:
        return [name for name in _names(self._messages) if name.partition(".")[2] == f"{queue}.msg"]

    def _queue_bind(self, exchange: str, routing_key: str, pattern: str | None, queue: str) -> None:
        binding = [routing_key or "", pattern or "", queue or ""]
        _publish(self._bindings(exchange) / _digest(binding), binding)

    def get_table(self, exchange: str) -> list[Any]:
        folder = self._bindings(exchange)
        bindings = (_read(folder / name) for name in _names(folder))
        return [filesystem.exchange_queue_t(*binding) for binding in bindings if binding]

    def _delete(self, queue: str, exchange: str, routing_key: str, pattern: str, *_: Any, **__: Any) -> None:
        binding = [routing_key or "", pattern or "", queue or ""]
        (self._bindings(exchange) / _digest(binding)).unlink(missing_ok=True)
        self._purge(queue)

    def _bindings(self, exchange: str) -> Path:
        return Path(self.control_folder) / _digest(exchange)


class Transport(filesystem.Transport):
    Channel = Channel

    # kombu remembers what it has bound once per process, and would not bind a queue again in a second spool.
    _states: defaultdict[str, virtual.BrokerState] = defaultdict(virtual.BrokerState)

    def __init__(self, client: Any, **kwargs: Any) -> None:
        super().__init__(client, **kwargs)
        self.state = self._states[client.transport_options["control_folder"]]


def _publish(path: Path, content: Any) -> None:
    scratch = _scratch(path.parent)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        scratch.write_text(dumps(content), encoding="utf-8")
        scratch.rename(path)
    except OSError as error:
        if scratch.exists():
            scratch.unlink()
        raise ChannelError(f"Cannot write to the spool: {error}") from error


def _read(path: Path) -> Any:
    try:
        return loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        # Only a power cut leaves such a file, and it must not stop the worker at every start.
        logger.warning("Skipped a damaged file in %s", path.parent)
        return None


def _names(folder: Path) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if not name.endswith(".tmp"))
    except FileNotFoundError:
        return []


def _scratch(folder: Path) -> Path:
    return folder / f"{uuid.uuid4().hex}.tmp"


def _digest(value: object) -> str:
    return hashlib.sha256(dumps(value).encode()).hexdigest()[:32]
