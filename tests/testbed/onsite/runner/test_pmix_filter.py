"""What reaches Slurm's PMIx server, here a plain socket. The campus's checks meet the real one."""

import socket
import struct
from contextlib import ExitStack

import pytest

from testbed.onsite.runner.distributed import pmix_filter
from testbed.onsite.runner.faults import SiteFault

FENCE, ABORT, SPAWN, JOB_CONTROL = 3, 1, 9, 18


def greeting(*, method=b"native", role=b"\0", version=b"4.2.2", form=b"v41", marks=b"\1"):
    credential = struct.pack("!I", 8) + bytes(8)
    body = b"%s\0%s%sslurm.pmix.1.0\0\0\0\0\0%s\0%s\0%shash\0" % (
        method,
        credential,
        role,
        version,
        form,
        marks,
    )
    return struct.pack("=iII4x", -1, 2**32 - 1, len(body)) + body


def request(body, tag=101):
    return struct.pack("!iII4x", 0, tag, len(body)) + body


def read(connection, size):
    connection.settimeout(120)
    with connection.makefile("rb", buffering=0) as stream:
        data = b""
        while len(data) < size and (chunk := stream.read(size - len(data))):
            data += chunk
    return data


def is_cut_off(client):
    try:
        return read(client, 1) == b""
    except ConnectionResetError:
        return True


class Node:
    def __init__(self, stack):
        self.stack, self.listener = stack, stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.listener.settimeout(120)
        port = self.listener.getsockname()[1]
        given = {"PMIX_RANK": "0", "PMIX_SERVER_URI4": f"pmix-server.7;tcp4://127.0.0.1:{port}"}
        [own], closed = stack.enter_context(pmix_filter.between([given]))
        self.port = int(own["PMIX_SERVER_URI4"].rpartition(":")[2])
        assert (closed, own["PMIX_RANK"]) == (port, "0")
        assert self.port != port

    def client(self, hello):
        client = self.stack.enter_context(socket.create_connection(("127.0.0.1", self.port)))
        client.sendall(hello)
        return client

    def both_ends(self, hello):
        client, server = self.client(hello), self.stack.enter_context(self.listener.accept()[0])
        assert read(server, len(hello)) == hello
        return client, server


@pytest.fixture
def node():
    with ExitStack() as stack:
        yield Node(stack)


@pytest.mark.parametrize(("form", "one"), [(b"v41", b"\2"), (b"v3", b"\0\0\0\1")])
def test_only_what_mpi_needs_reaches_the_server(node, form, one):
    client, server = node.both_ends(greeting(form=form))
    for command in (ABORT, SPAWN, JOB_CONTROL, 200):
        client.sendall(request(one + bytes([command]) + b"/home/judge"))
        assert read(server, 17 + len(one)) == request(one + b"\xfe")
    fence = request(one + bytes([FENCE]) + b"ranks")
    client.sendall(fence)
    assert read(server, len(fence)) == fence
    server.sendall(b"reply")
    assert read(client, 5) == b"reply"


@pytest.mark.parametrize(
    "odd", [{"method": b"munge"}, {"role": b"\3"}, {"version": b"2.0.1"}, {"form": b"v20"}, {"marks": b"\2"}]
)
def test_a_client_whose_requests_the_server_would_read_otherwise_is_cut_off(node, odd):
    assert is_cut_off(node.client(greeting(**odd)))


def test_no_rank_changes_the_format_of_another(node):
    node.both_ends(greeting())
    assert is_cut_off(node.client(greeting(form=b"v3")))


@pytest.mark.parametrize(
    "sent",
    [request(b"\2\3", tag=1), request(b"\0\0\0\1\x12"), request(b"\2"), struct.pack("!iII4x", 0, 101, 2**30)],
    ids=["no request", "another format", "no command", "too long"],
)
def test_a_bad_request_ends_the_client_without_slurm_hearing_of_it(node, sent):
    client, server = node.both_ends(greeting())
    client.sendall(sent)
    assert is_cut_off(client)
    server.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.recv(1)


def test_a_server_that_other_nodes_could_reach_is_refused():
    with (
        pytest.raises(SiteFault, match=r"10\.0\.0\.5"),
        pmix_filter.between([{"PMIX_SERVER_URI4": "pmix-server.7;tcp4://10.0.0.5:4000"}]),
    ):
        pass
