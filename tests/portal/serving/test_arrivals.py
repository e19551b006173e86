import io
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.errors import Refused
from portal.serving import arrivals
from tests.support.contest import Contest
from tests.support.waiting import until


class Body(io.BytesIO):
    ended_at = None

    def read(self, size=-1):
        self.ended_at = timezone.now()
        return super().read(size)


def post(reception, body, **extra):
    environ = {"CONTENT_LENGTH": str(len(body.getvalue())), "wsgi.input": body, **extra}
    return list(reception(environ, None))


def echo(environ, start_response):
    return [environ["wsgi.input"].read(), arrivals.moment()]


def test_an_upload_is_timed_from_its_last_byte_while_every_turn_is_taken(monkeypatch):
    monkeypatch.setattr(arrivals, "TURNS", 1)
    reception, body, noted = arrivals.Reception(echo), Body(b"entry"), threading.Event()
    monkeypatch.setattr(arrivals, "_silence", lambda _: noted.set() or timedelta(0))
    busy = reception({"wsgi.input": Body()}, None)
    next(busy)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(post, reception, body)
        assert noted.wait(60)
        freed_at = timezone.now()
        assert not waiting.done()
        busy.close()
        content, moment = waiting.result(60)
    assert content == b"entry"
    assert body.ended_at <= moment <= freed_at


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
            _, moment = post(
                arrivals.Reception(echo), Body(connection.recv(5)), **{"gunicorn.socket": connection}
            )
    assert began - timedelta(seconds=0.4) < moment < sent + timedelta(seconds=0.4)


def test_an_upload_that_finds_no_room_is_read_in_its_turn_and_room_comes_back(monkeypatch):
    monkeypatch.setattr(arrivals, "WAITING_BYTES", 20)
    reception = arrivals.Reception(lambda environ, _: [environ["wsgi.input"]])
    large = Body(b"x" * 6)
    assert post(reception, large) == [large]
    for _ in range(6):
        small = Body(b"x" * 5)
        assert post(reception, small)[0] is not small


def test_a_deadline_that_passes_during_the_wait_refuses_nobody(event, organiser):
    contest = Contest(event, organiser)
    ada = contest.person("Ada")
    contest.schedule(preliminary=(-1, 1))

    def application(environ, start_response):
        event.phases.update(closes_at=timezone.now())
        return [contest.send(ada)]

    (entry,) = post(arrivals.Reception(application), Body(b"entry"))
    assert entry.received_at < event.phases.get().closes_at
    with pytest.raises(Refused, match="closed on"):
        contest.send(ada)


def test_uploads_wait_for_one_another_and_pages_do_not_wait_for_them(monkeypatch):
    monkeypatch.setattr(arrivals, "UPLOAD_TURNS", 1)
    reception, upload = arrivals.Reception(echo), {"CONTENT_TYPE": "multipart/form-data"}
    first = reception({"CONTENT_LENGTH": "5", "wsgi.input": Body(b"first"), **upload}, None)
    next(first)
    with ThreadPoolExecutor(2) as pool:
        body = Body(b"second")
        second = pool.submit(post, reception, body, **upload)
        until(lambda: body.ended_at, 60)
        assert pool.submit(post, reception, Body()).result(60)
        assert not second.done()
        first.close()
        assert second.result(60)[0] == b"second"
