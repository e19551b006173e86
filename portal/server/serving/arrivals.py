"""Receives each request's body and records its arrival time, before the request queues for Django.

So a busy portal makes no upload late. An upload arrives with its last byte: timing the first byte would let a
team open a request before the deadline and finish it afterwards.
"""

import contextlib
import socket
import struct
import sys
import threading
from collections.abc import Iterator
from datetime import timedelta
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.core.exceptions import BadRequest
from django.db import connections
from django.utils import timezone

from accounts.core.arrival import RECEIVED_AT
from accounts.core.downloads import LongDownload
from portal.server.serving.bodies import MEMORY_BYTES, BodyBuffer

# A free-routine entry is the largest request. Each form has its own limit too.
MAX_REQUEST_BYTES = 200 * 1024 * 1024
FAILURE = "gridchallenge.failure"  # The WSGI environment's key for an error in storing the body.
CHUNK_BYTES = 64 * 1024
# The limits below are for each web process.
THREADS = 256  # Most of these only receive a body, or wait for a slot.
MAX_CONCURRENT_REQUESTS = 8  # Requests inside Django. Each has a connection to the database.
# SQLite's writers poll for its lock, so one of many can starve. At a semaphore, uploads wait in order.
MAX_CONCURRENT_UPLOADS = 2
MAX_WAITING_BYTES = 2048 * 1024 * 1024  # Of received bodies, which are mostly on disk.
LAST_DATA_RECEIVED = struct.Struct("52xI")  # tcpi_last_data_recv in Linux's struct tcp_info, in milliseconds.


class RequestLimiter:
    """WSGI middleware. Past MAX_WAITING_BYTES, a large body is received and timed only once it has a slot."""

    def __init__(self, application: WSGIApplication) -> None:
        self.application = application
        self._request_slots = threading.Semaphore(MAX_CONCURRENT_REQUESTS)
        self._upload_slots = threading.Semaphore(MAX_CONCURRENT_UPLOADS)
        self._free_bytes, self._lock = MAX_WAITING_BYTES, threading.Lock()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
        environ.pop("wsgi.file_wrapper", None)  # gunicorn can't use sendfile through this generator.
        size = _declared_size(environ)
        with self._reserve_bytes(size) as has_room, contextlib.ExitStack() as stack:
            if has_room:
                stack.enter_context(_receive_body(environ, size))
                # The slot is taken after the body is received, so that a slow sender delays nobody.
                if size != 0 and environ.get("CONTENT_TYPE", "").startswith("multipart/"):
                    stack.enter_context(self._upload_slots)
            stack.enter_context(self._request_slots)
            if not has_room:
                stack.enter_context(_receive_body(environ, size))
            response = self.application(environ, start_response)
            try:
                if isinstance(response, LongDownload):  # Only a file is left to send.
                    connections.close_all()
                    stack.close()
                yield from iter(response)
            finally:
                if hasattr(response, "close"):
                    response.close()

    @contextlib.contextmanager
    def _reserve_bytes(self, size: int | None) -> Iterator[bool]:
        wanted = MAX_REQUEST_BYTES if size is None else size
        with self._lock:
            has_room = wanted <= self._free_bytes or wanted <= MEMORY_BYTES
            taken = wanted if has_room else 0
            self._free_bytes -= taken
        try:
            yield has_room
        finally:
            with self._lock:
                self._free_bytes += taken


def _declared_size(environ: WSGIEnvironment) -> int | None:
    """The bytes to receive, or None if they come in chunks. An oversized body is left unread."""
    declared = environ.get("CONTENT_LENGTH", "")
    if "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower():
        return None
    return (
        int(declared)
        if declared.isdecimal() and len(declared) < 12 and int(declared) <= MAX_REQUEST_BYTES
        else 0
    )


@contextlib.contextmanager
def _receive_body(environ: WSGIEnvironment, size: int | None) -> Iterator[None]:
    if size == 0:
        yield
        return
    limit, count = size or MAX_REQUEST_BYTES + 1, 0
    with BodyBuffer() as body:
        # Read on after a failure: a client that is still sending would see only a broken connection.
        while count < limit and (chunk := environ["wsgi.input"].read(min(CHUNK_BYTES, limit - count))):
            count += len(chunk)
            with _recording_failure(environ, body):
                if not body.closed:
                    body.append(chunk)
        if size and count < size:
            environ[FAILURE] = BadRequest("The request was cut short.")
        elif not body.closed:
            with _recording_failure(environ, body):
                # Django takes a body with no length for an empty one.
                environ.update({"wsgi.input": body.reader(), "CONTENT_LENGTH": str(count)})
        environ[RECEIVED_AT] = timezone.now() - _socket_idle_time(environ.get("gunicorn.socket"))
        yield


@contextlib.contextmanager
def _recording_failure(environ: WSGIEnvironment, body: BodyBuffer) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        environ[FAILURE] = error
        body.close()


def _socket_idle_time(connection: socket.socket | None) -> timedelta:
    """How long ago the kernel got the last byte. Bytes wait there while gunicorn is busy or restarts."""
    if connection is not None and sys.platform == "linux":
        with contextlib.suppress(OSError, struct.error):  # It isn't TCP.
            state = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, LAST_DATA_RECEIVED.size)
            return timedelta(milliseconds=LAST_DATA_RECEIVED.unpack(state)[0])
    return timedelta(0)
