import contextlib
import io
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from accounts.core import arrival, disk, downloads
from accounts.people import tokens
from portal.server.serving import arrivals, bodies
from tests.support.contest import Contest
from tests.support.waiting import until


class Body(io.BytesIO):
    ended_at = None

    def read(self, size=-1):
        self.ended_at = timezone.now()
        return super().read(size)


def post(limiter, body, **extra):
    environ = {"CONTENT_LENGTH": str(len(body.getvalue())), "wsgi.input": body, **extra}
    return list(limiter(environ, None))


def echo(environ, start_response):
    return [environ["wsgi.input"].read(), environ.get(arrival.RECEIVED_AT)]


def test_an_upload_is_timed_from_its_last_byte_while_every_slot_is_taken(monkeypatch):
    monkeypatch.setattr(arrivals, "MAX_CONCURRENT_REQUESTS", 1)
    limiter, body, noted = arrivals.RequestLimiter(echo), Body(b"entry"), threading.Event()
    monkeypatch.setattr(arrivals, "_socket_idle_time", lambda _: noted.set() or timedelta(0))
    busy = limiter({"wsgi.input": Body()}, None)
    next(busy)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(post, limiter, body)
        assert noted.wait(60)
        freed_at = timezone.now()
        assert not waiting.done()
        busy.close()
        content, received_at = waiting.result(60)
    assert content == b"entry"
    assert body.ended_at <= received_at <= freed_at


def test_time_spent_in_the_kernel_is_not_held_against_an_upload():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as sender,
    ):
        began = timezone.now()
        sender.sendall(b"entry")
        sent = timezone.now()
        until(lambda: timezone.now() > sent + timedelta(seconds=0.5), 60)
        with server.accept()[0] as connection:
            _, received_at = post(
                arrivals.RequestLimiter(echo), Body(connection.recv(5)), **{"gunicorn.socket": connection}
            )
    assert began - timedelta(seconds=0.4) < received_at < sent + timedelta(seconds=0.4)


def test_an_upload_that_finds_no_room_is_read_once_it_has_a_slot_and_room_comes_back(monkeypatch):
    content = random.Random(1).randbytes(bodies.MEMORY_BYTES * 2)
    monkeypatch.setattr(arrivals, "MAX_CONCURRENT_REQUESTS", 1)
    monkeypatch.setattr(arrivals, "MAX_WAITING_BYTES", len(content))
    limiter = arrivals.RequestLimiter(echo)
    for _ in range(2):
        first, second, small = Body(content), Body(content), Body(b"key")
        busy = limiter({"CONTENT_LENGTH": str(len(content)), "wsgi.input": first}, None)
        assert next(busy) == content
        with ThreadPoolExecutor(2) as pool:
            waiting = [pool.submit(post, limiter, body) for body in (second, small)]
            until(lambda small=small: small.ended_at, 60)
            assert not second.ended_at
            busy.close()
            assert [each.result(60)[0] for each in waiting] == [content, b"key"]
    busy = limiter({"wsgi.input": Body()}, None)
    next(busy)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(post, limiter, body := Body(content))
        try:
            until(lambda: body.ended_at, 60)
        finally:
            busy.close()


def test_a_waiting_request_reaches_the_disk_only_encrypted(monkeypatch, tmp_path):
    content = b"PRIVATE KEY" * bodies.MEMORY_BYTES
    monkeypatch.setattr(disk, "scratch_file", lambda: (tmp_path / "spool").open("w+b"))
    assert post(arrivals.RequestLimiter(echo), Body(content))[0] == content
    written = (tmp_path / "spool").read_bytes()
    assert (len(written), b"PRIVATE" in written) == (len(content) - bodies.MEMORY_BYTES, False)


def test_a_request_in_chunks_gets_its_length_and_is_read_no_further_than_the_limit(monkeypatch):
    monkeypatch.setattr(arrivals, "MAX_REQUEST_BYTES", 10)
    limiter = arrivals.RequestLimiter(lambda environ, _: [environ["CONTENT_LENGTH"]])
    for size, length in [(0, "0"), (10, "10"), (1000, "11")]:
        environ = {"HTTP_TRANSFER_ENCODING": "chunked", "wsgi.input": Body(bytes(size))}
        assert list(limiter(environ, None)) == [length]


def test_a_deadline_that_passes_during_the_wait_refuses_nobody(event, organiser, client):
    contest = Contest(event, organiser)
    headers = {"Authorization": f"Bearer {tokens.create(contest.person('Ada'), 'test')}"}
    contest.schedule(preliminary=(-1, 1))

    def send(source, **extra):
        entry = {"file": SimpleUploadedFile("solve.c", source)}
        return client.post("/api/v1/submissions", entry, headers=headers, **extra)

    def application(environ, start_response):
        event.phases.update(closes_at=timezone.now())
        return [send(b"int main(void) {}", **{arrival.RECEIVED_AT: environ[arrival.RECEIVED_AT]})]

    (response,) = post(arrivals.RequestLimiter(application), Body(b"entry"))
    assert response.status_code == 200, response.text
    assert contest.problem.submissions.get().received_at < event.phases.get().closes_at
    assert "closed on" in send(b"int main(void) { return 0; }").json()["detail"]


def test_uploads_wait_for_one_another_and_pages_do_not_wait_for_them(monkeypatch):
    monkeypatch.setattr(arrivals, "MAX_CONCURRENT_UPLOADS", 1)
    limiter, upload = arrivals.RequestLimiter(echo), {"CONTENT_TYPE": "multipart/form-data"}
    first = limiter({"CONTENT_LENGTH": "5", "wsgi.input": Body(b"first"), **upload}, None)
    next(first)
    with ThreadPoolExecutor(2) as pool:
        body = Body(b"second")
        second = pool.submit(post, limiter, body, **upload)
        until(lambda: body.ended_at, 60)
        assert pool.submit(post, limiter, Body()).result(60)
        assert not second.done()
        first.close()
        assert second.result(60)[0] == b"second"


def test_a_long_download_keeps_no_request_waiting(monkeypatch, tmp_path, rf):
    def download(environ, start_response):
        return downloads.LongDownload(rf.get("/"), tmp_path / "data", "data", "checksum")

    (tmp_path / "data").write_bytes(b"data")
    monkeypatch.setattr(arrivals, "MAX_CONCURRENT_REQUESTS", 1)
    monkeypatch.setattr("django.core.signals.request_finished.send", lambda **_: None)
    limiter = arrivals.RequestLimiter(download)
    with ThreadPoolExecutor(1) as pool, contextlib.closing(limiter({"wsgi.input": Body()}, None)) as slow:
        assert next(slow) == b"data"
        assert pool.submit(post, limiter, Body()).result(60) == [b"data"]
