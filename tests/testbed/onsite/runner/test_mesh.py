"""An MPI run without the network reaches its own ports on its own nodes, and only they reach it."""

import os
import platform
import select
import socket
import sys
from contextlib import ExitStack, closing

import pytest

from testbed.onsite.runner.distributed import ports, worker
from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.job import MB, Limits
from testbed.onsite.runner.sandbox import seccomp
from testbed.onsite.runner.sandbox.executor import Executor

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("system_toolchain")]
HELPERS = """
import errno, os, socket, sys, time
def error(call, *arguments):
    try:
        call(*arguments)
    except OSError as failure:
        return errno.errorcode[failure.errno]
"""


@pytest.fixture
def executor(tmp_path):
    return Executor(tmp_path / "work", sandbox=True, extra_paths=[], private=[])


@pytest.fixture
def mesh(executor):
    with worker.local(executor, platform.node()) as link:
        yield ports.agree([link], 1)


def run(executor, mesh, code, memory_mb=256, **options):
    argv = [os.path.realpath(sys.executable), "-IS", "-c", HELPERS + code]
    limits = Limits(60, memory_mb * MB, MB, MB, 32)
    return executor.run(argv, executor.empty_folder(), limits, mesh=mesh, **options)


def said(executor, mesh, code, **options):
    outcome = run(executor, mesh, code, **options)
    assert outcome.succeeded, (outcome.stopped, outcome.errors.decode())
    return outcome.output.decode().split()


def test_its_sockets_reach_each_other_from_the_runs_ports(executor, mesh):
    code = """
server = socket.create_server(("127.0.0.1", 1024))
first, second = socket.socket(), socket.socket()
second.bind(("127.0.0.1", 0))
for caller in first, second:
    caller.connect(server.getsockname()), caller.send(b"x")
    answered, (_, port) = server.accept()
    assert answered.recv(1) == b"x"
    print(port)
print(server.getsockname()[1])"""
    used = set(map(int, said(executor, mesh, code)))
    assert len(used) == 3
    assert used <= set(range(*mesh.own_ports))


def test_it_reaches_nothing_else(executor, mesh):
    with socket.create_server(("127.0.0.1", 0)) as other, socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind(""), abstract.listen()
        code = f"""
print(error(socket.socket().connect, {other.getsockname()}))
print(error(socket.socket().sendto, b"x", socket.MSG_FASTOPEN, {other.getsockname()}))
print(error(socket.socket(socket.AF_UNIX).connect, {abstract.getsockname()}))
print(error(socket.socket(type=socket.SOCK_DGRAM).sendto, b"x", socket.MSG_NOSIGNAL, {other.getsockname()}))
print(error(socket.socket, socket.AF_INET6), error(socket.socket, socket.AF_NETLINK, socket.SOCK_RAW, 2))
routed = socket.socket()
routed.setsockopt(socket.IPPROTO_IP, socket.IP_OPTIONS, bytes([131, 7, 4, 127, 0, 0, 2, 0]))
print(routed.getsockopt(socket.IPPROTO_IP, socket.IP_OPTIONS, 8))"""
        refusals = ["ECONNREFUSED", "EPERM", "ECONNREFUSED", "EPIPE", "EAFNOSUPPORT", "EAFNOSUPPORT", "b''"]
        assert said(executor, mesh, code) == refusals
        assert select.select([other, abstract], [], [], 0)[0] == []


def test_no_other_program_can_call_it_or_take_its_ports(executor, mesh):
    code = """
server = socket.create_server(("127.0.0.1", 0))
os.write(1, b"%d\\n" % server.getsockname()[1])
print(server.accept()[1][1])"""
    heard = []

    def call(printed):
        if heard:
            return
        address = ("127.0.0.1", int(printed))
        with ExitStack() as stack:
            stranger, peer = (stack.enter_context(closing(socket.socket())) for _ in range(2))
            stranger.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            with pytest.raises(OSError, match="in use"):
                stranger.bind(("127.0.0.1", mesh.ports[0]))
            stranger.connect(address)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            peer.bind(("127.0.0.1", mesh.ports[0]))
            peer.connect(address)
            heard.append(stranger.recv(1))

    assert said(executor, mesh, code, live=call)[1] == str(mesh.ports[0])
    assert heard == [b""]


def test_data_that_waits_in_closed_sockets_counts_as_memory(executor, mesh):
    code = """
servers = [socket.create_server(("127.0.0.1", 0), backlog=64) for _ in range(8)]
for server in servers * 32:
    with socket.create_connection(server.getsockname()) as caller:
        caller.setblocking(False)
        while not error(caller.send, bytes(1 << 16)):
            pass
time.sleep(50)"""
    assert run(executor, mesh, code, memory_mb=48).stopped == "memory"


def test_an_old_kernel_says_what_the_problem_can_allow(executor, monkeypatch):
    monkeypatch.setattr(seccomp, "can_supervise", lambda: False)
    with worker.local(executor, "n1") as link, pytest.raises(SiteFault, match=r"shape\.network = true"):
        ports.agree([link], 1)
