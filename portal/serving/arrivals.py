"""Notes when an upload arrived, before it waits its turn, so that a busy portal makes nobody late.

It has arrived when its last byte has: the first would let a team open a request and finish it at leisure.
"""

import contextlib
import contextvars
import ctypes
import io
import socket
import struct
import sys
import threading
from collections.abc import Iterator
from datetime import datetime, timedelta
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.utils import timezone

# These are for one web process.
TURNS = 8  # Requests inside Django, each with a connection to the database.
# SQLite's writers poll for its lock, and among many one can starve. Here uploads wait in order.
UPLOAD_TURNS = 2
THREADS = 256  # The others receive an upload, or wait.
WAITING_BYTES = 256 * 1024 * 1024  # In memory, since a request may hold a private key by mistake.
LAST_DATA_RECEIVED = struct.Struct("52xI")  # Milliseconds ago, in Linux's struct tcp_info.

_arrived: contextvars.ContextVar[datetime | None] = contextvars.ContextVar("arrived", default=None)


def moment() -> datetime:
    """The time to hold against a deadline: when this request arrived, if that was noted, or else now."""
    return _arrived.get() or timezone.now()


class Reception:
    """Wraps the WSGI application. An upload that finds no room is read, and timed, in its turn."""

    def __init__(self, application: WSGIApplication) -> None:
        self.application = application
        self._turns, self._upload_turns = threading.Semaphore(TURNS), threading.Semaphore(UPLOAD_TURNS)
        self._free_bytes, self._lock = WAITING_BYTES, threading.Lock()
        self._present, self._was_crowded = 0, False

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
        environ.pop("wsgi.file_wrapper", None)  # The server sees only our iterator.
        with self._counted(), self._received(environ), self._place(environ), self._turns:
            response = self.application(environ, start_response)
            try:
                yield from iter(response)
            finally:
                if hasattr(response, "close"):
                    response.close()

    def _place(self, environ: WSGIEnvironment) -> contextlib.AbstractContextManager[object]:
        """Only a received upload takes one, so that a slow sender holds up nobody."""
        is_upload = _arrived.get() and environ.get("CONTENT_TYPE", "").startswith("multipart/")
        return self._upload_turns if is_upload else contextlib.nullcontext()

    @contextlib.contextmanager
    def _counted(self) -> Iterator[None]:
        """When the last of a crowd leaves, give back the memory that it took."""
        with self._lock:
            self._present += 1
            self._was_crowded |= self._present > TURNS
        try:
            yield
        finally:
            with self._lock:
                self._present -= 1
                if self._was_crowded and not self._present:
                    self._was_crowded = False
                    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it.
                        trim(0)

    @contextlib.contextmanager
    def _received(self, environ: WSGIEnvironment) -> Iterator[None]:
        declared = environ.get("CONTENT_LENGTH", "")
        size = int(declared) if declared.isdecimal() and len(declared) < 12 else 0
        with self._lock:
            size = size if size <= min(self._free_bytes, WAITING_BYTES // 4) else 0
            self._free_bytes -= size
        try:
            if size:
                environ["wsgi.input"] = io.BytesIO(environ["wsgi.input"].read(size))
                _arrived.set(timezone.now() - _silence(environ.get("gunicorn.socket")))
            yield
        finally:
            _arrived.set(None)
            with self._lock:
                self._free_bytes += size


def _silence(connection: socket.socket | None) -> timedelta:
    """How long the last byte lay in the kernel, as it does while the web server is busy or restarting."""
    if connection is not None and sys.platform == "linux":
        with contextlib.suppress(OSError, struct.error):  # It isn't TCP.
            state = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, LAST_DATA_RECEIVED.size)
            return timedelta(milliseconds=LAST_DATA_RECEIVED.unpack(state)[0])
    return timedelta(0)
