import subprocess
import sys
import threading
import time
from queue import Empty

import kombu
import pytest

PRODUCER = """
import sys, kombu
options = {"folder": sys.argv[1]}
with kombu.Connection(transport="portal.server.spool:Transport", transport_options=options) as connection:
    queue = connection.SimpleQueue("work")
    for number in range(300):
        queue.put({"id": [sys.argv[2], number], "padding": "x" * 20_000})
"""
WORKER = """
import sys, threading
from celery import Celery
from celery.contrib.testing.worker import start_worker
app = Celery("spool-test", fixups=[])
app.conf.update(
    broker_url="filesystem://",
    broker_transport="portal.server.spool:Transport",
    broker_transport_options={"folder": sys.argv[1]},
)
ran = threading.Event()
@app.task
def mark():
    ran.set()
mark.delay()
with start_worker(app, perform_ping_check=False, shutdown_timeout=60):
    print(ran.wait(60), file=sys.__stdout__)
"""


def connect(folder):
    return kombu.Connection(transport="portal.server.spool:Transport", transport_options={"folder": folder})


def test_concurrent_producers_and_consumers_lose_and_repeat_nothing(tmp_path):
    received, errors = [], []
    producers = [subprocess.Popen([sys.executable, "-c", PRODUCER, tmp_path, name]) for name in "abc"]

    def consume():
        deadline = time.monotonic() + 180
        with connect(tmp_path) as connection:
            queue = connection.SimpleQueue("work", no_ack=True)
            while time.monotonic() < deadline:
                finished = all(producer.poll() is not None for producer in producers)
                try:
                    received.append(tuple(queue.get_nowait().payload["id"]))
                except Empty:
                    if finished and not queue.qsize():
                        return
                    time.sleep(0.001)
                except Exception as error:
                    errors.append(error)

    consumers = [threading.Thread(target=consume) for _ in range(2)]
    for consumer in consumers:
        consumer.start()
    for consumer in consumers:
        consumer.join()

    assert [producer.wait() for producer in producers] == [0, 0, 0]
    assert errors == []
    assert sorted(received) == [(name, number) for name in "abc" for number in range(300)]
    assert list(tmp_path.iterdir()) == []


def test_queues_keep_their_order_and_stay_apart(tmp_path):
    with connect(tmp_path) as connection:
        first, second = connection.SimpleQueue("jobs"), connection.SimpleQueue("slow.jobs")
        for number in range(20):
            (first if number % 2 else second).put(number)
        assert [first.get_nowait().payload for _ in range(10)] == list(range(1, 20, 2))
        assert (first.qsize(), second.qsize()) == (0, 10)


def test_a_file_emptied_by_a_power_cut_is_skipped(tmp_path):
    with connect(tmp_path) as connection:
        queue = connection.SimpleQueue("work")
        queue.put("lost")
        (message,) = tmp_path.iterdir()
        message.write_bytes(b"")
        queue.put("kept")
        assert queue.get_nowait().payload == "kept"
        with pytest.raises(Empty):
            queue.get_nowait()


@pytest.mark.slow
def test_a_celery_worker_runs_tasks_from_the_spool(tmp_path):
    """In a process of its own, since a worker takes over logging and becomes the default app."""
    argv = [sys.executable, "-c", WORKER, tmp_path / "not" / "yet" / "there"]
    assert subprocess.check_output(argv, text=True, timeout=180) == "True\n"
