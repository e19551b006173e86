"""An MPI run without the network reaches its own ports on its own nodes, and only they reach it."""

import os
import resource
import select
import socket
import sys
from contextlib import ExitStack, closing

import pytest

from testbed.onsite.runner import probe
from testbed.onsite.runner.distributed import ports
from testbed.onsite.runner.distributed.launcher import Launcher
from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.job import MB, Limits, Shape
from testbed.onsite.runner.sandbox import kinds, seccomp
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


@pytest.fixture(params=["bubblewrap", "builtin+filter"])
def any_kind(request, executor):
    kinds_here = kinds._candidates(executor.isolation.clock.parent)
    executor.isolation.chosen = next(kind for kind in kinds_here if kind.code == request.param)
    return executor


@pytest.fixture
def agreement():
    with closing((made := ports.Agreement()).own):
        yield made


@pytest.fixture
def mesh(agreement):
    return agreement.mesh([], 1)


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


def test_it_reaches_nothing_else(any_kind, mesh):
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
        assert said(any_kind, mesh, code) == refusals
        assert select.select([other, abstract], [], [], 0)[0] == []


def test_no_other_program_can_call_it_or_take_its_ports(any_kind, mesh):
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

    assert said(any_kind, mesh, code, live=call)[1] == str(mesh.ports[0])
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


def test_a_jobs_runs_share_one_range_although_their_connections_are_still_closing(
    executor, agreement, monkeypatch
):
    code = """
server = socket.create_server(("127.0.0.1", 0))
with socket.create_connection(server.getsockname()) as caller:
    answered = server.accept()[0]
print(answered.recv(1))"""
    first = agreement.mesh([], 2)
    monkeypatch.setattr(ports, "USUAL", range(first.ports[0], first.ports[1] + 1))  # There is no other.
    monkeypatch.setattr(ports, "CLOSING_SECONDS", 0)
    for ranks in (2, 2, 1):
        assert agreement.mesh([], ranks) == first
        assert said(executor, first, code) == ["b''"]


def test_an_old_kernel_says_what_the_problem_can_allow(agreement, monkeypatch):
    monkeypatch.setattr(seccomp, "can_supervise", lambda: False)
    with pytest.raises(SiteFault, match=r"Linux 5\.9.*shape\.network = true"):
        agreement.mesh([], 1)


def test_the_test_job_says_when_mpi_works_only_with_the_network(executor, monkeypatch):
    monkeypatch.setattr(probe, "_why_failing", lambda launcher: "" if launcher.shape.network else "Too old.")
    found = probe._try_types(Launcher(executor, Shape("multiple", 2, 2)), ["mpi"])
    assert found == {"mpi": "", "confined_mpi": "Too old."}


def test_too_few_descriptors_are_named(agreement, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (1024, 1024))
    monkeypatch.setattr(resource, "setrlimit", lambda *_: None)
    with pytest.raises(SiteFault, match="a hard limit of 1136 open files"):
        agreement.mesh([], 1)
