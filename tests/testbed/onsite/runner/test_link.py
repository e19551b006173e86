import socket

import pytest

from testbed.onsite.runner.distributed import link
from testbed.onsite.runner.distributed.link import Link, Lost, Message
from testbed.onsite.runner.faults import Disturbed, SiteFault


@pytest.fixture
def ends():
    near, far = socket.socketpair()
    with near, far:
        yield Link(near, "secret", "beta", leads=True), Link(far, "secret", "alpha", leads=False)


def test_a_message_arrives_whole(ends):
    leader, worker = ends
    leader.send("part", [b"", b"\n\0"], kind="ranked")
    assert worker.receive() == Message("part", {"kind": "ranked"}, [b"", b"\n\0"])


def test_a_fault_is_raised_at_the_other_end_even_after_its_sender_has_gone(ends):
    leader, worker = ends
    worker.send_fault(Disturbed("The node was not quiet.", log="More."))
    worker.close()
    leader.send("go")
    with pytest.raises(Disturbed, match="On beta: The node was not quiet") as raised:
        leader.receive()
    assert raised.value.log == "More."


def test_another_secret_is_refused(ends):
    leader, worker = ends
    worker.secret = b"another"
    worker.send("ended")
    with pytest.raises(Lost, match="lost contact with beta") as raised:
        leader.receive()
    assert raised.value.code == "peer_lost"


@pytest.mark.parametrize("damage", ["changed", "repeated", "reflected"])
def test_a_damaged_stream_is_refused(ends, damage):
    leader, worker = ends
    worker.send("ended")
    sent = leader.connection.recv(1000)
    if damage == "repeated":
        worker.connection.sendall(sent)
        leader.receive()
    sender, receiver = ends if damage == "reflected" else ends[::-1]
    sender.connection.sendall(sent.replace(b"ended", b"ready") if damage == "changed" else sent)
    with pytest.raises(Lost):
        receiver.receive()


@pytest.mark.parametrize("ports", ["40000", "80-90", "50000-40000", "1-99999", "a-b"])
def test_a_bad_range_of_ports_is_named(monkeypatch, ports):
    monkeypatch.setenv("GRIDCHALLENGE_PORTS", ports)
    with pytest.raises(SiteFault, match="GRIDCHALLENGE_PORTS must be a range"):
        link.listen("127.0.0.1")


def test_a_node_listens_within_the_sites_range(monkeypatch):
    monkeypatch.setenv("GRIDCHALLENGE_PORTS", "20000 - 29999")
    with link.listen("127.0.0.1") as listener:
        assert 20000 <= listener.getsockname()[1] <= 29999
