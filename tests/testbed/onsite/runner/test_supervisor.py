"""The calls that the clock makes for a program: pinning threads, and sockets on the node's own network."""

import dataclasses
import os
import select
import socket
import sys
import uuid

import pytest

from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.job import MB, Limits
from testbed.onsite.runner.sandbox import seccomp
from testbed.onsite.runner.sandbox.executor import Executor

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("system_toolchain")]
CPUS = sorted(os.sched_getaffinity(0))
HELPERS = """
import errno, os, socket, sys, threading
def error(call, *arguments):
    try:
        call(*arguments)
    except OSError as failure:
        return errno.errorcode[failure.errno]
def unix(kind=socket.SOCK_STREAM):
    return socket.socket(socket.AF_UNIX, kind)
"""


@pytest.fixture
def executor(tmp_path):
    return Executor(tmp_path / "work", sandbox=True, extra_paths=[], private=[])


@pytest.fixture
def sharing(executor):
    """As on a node without network namespaces."""
    executor.isolation.chosen = dataclasses.replace(executor.isolation.chosen, has_network_namespace=False)
    return executor


@pytest.fixture
def old_kernel(monkeypatch):
    monkeypatch.setattr(seccomp, "can_supervise", lambda: False)


def run(executor, code, **options):
    argv = [os.path.realpath(sys.executable), "-IS", "-c", HELPERS + code]
    return executor.run(argv, executor.empty_folder(), Limits(60, 256 * MB, MB, MB, 32), **options)


def said(executor, code, **options):
    outcome = run(executor, code, **options)
    assert outcome.succeeded, (outcome.stopped, outcome.errors.decode())
    return outcome.output.decode().split()


@pytest.mark.parametrize("is_supervised", [False, True])
def test_each_thread_can_be_pinned_to_one_of_the_runs_cpus(executor, is_supervised):
    executor.usable_cpus = {*CPUS, *([CPUS[-1] + 1] if is_supervised else [])}
    code = f"""
def pin(cpu, target):
    os.sched_setaffinity(target(), [cpu])
    print(*os.sched_getaffinity(0))
for arguments in ({CPUS[-1]}, int), ({CPUS[0]}, threading.get_native_id):
    thread = threading.Thread(target=pin, args=arguments)
    thread.start(), thread.join()
print(len(os.sched_getaffinity(0)))"""
    assert said(executor, code) == [str(CPUS[-1]), str(CPUS[0]), str(len(CPUS))]


LEAVES_ITS_CPU = f"""
print(error(os.sched_setaffinity, 0, {CPUS}), error(os.sched_setaffinity, 0, [{CPUS[0] + 1}]))
print(*os.sched_getaffinity(0))"""


def test_no_other_cpu_can_be_had(executor):
    executor.cpus = CPUS[:1]  # As when a scheduler sets only the job's affinity.
    assert said(executor, LEAVES_ITS_CPU) == ["None", "EINVAL", str(CPUS[0])]


def test_a_program_that_hides_its_memory_gets_no_other_cpu_either(executor):
    hide = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)"
    assert said(executor.restricted(1, 0), hide + LEAVES_ITS_CPU)[-1] == str(CPUS[0])


def test_on_an_old_kernel_pinning_does_nothing(executor, old_kernel):
    assert said(executor.restricted(1, 0), LEAVES_ITS_CPU)[::2] == ["None", str(CPUS[0])]


def test_the_nodes_listeners_are_out_of_reach(sharing):
    name = f"\0{uuid.uuid4()}"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind(name)
        abstract.listen()
        datagrams = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        datagrams.bind(name)
        code = f"""
address = {tcp.getsockname()}
print(error(socket.socket().connect, address), error(unix().connect, {name!r}))
for_interfaces = socket.socket(type=socket.SOCK_DGRAM)
print(error(for_interfaces.connect, address), error(for_interfaces.listen))
print(error(for_interfaces.sendto, b"x", address))
print(error(for_interfaces.sendto, b"x", socket.MSG_FASTOPEN, address))
print(error(unix(socket.SOCK_DGRAM).sendto, b"x", {name!r}))
print(error(unix(socket.SOCK_DGRAM).sendmsg, [b"x"], [], 0, {name!r}))
print(error(socket.socketpair, socket.AF_UNIX, socket.SOCK_DGRAM))
print(error(socket.socket, socket.AF_INET6), error(socket.socket, socket.AF_NETLINK, socket.SOCK_RAW))"""
        assert said(sharing, code) == [
            *("ECONNREFUSED", "ECONNREFUSED", "ENETUNREACH", "ENETUNREACH", "EPIPE", "EPERM"),
            *("ECONNREFUSED", "EPIPE", "EPERM", "EAFNOSUPPORT", "EAFNOSUPPORT"),
        ]
        with datagrams:
            assert select.select([tcp, abstract, datagrams], [], [], 0)[0] == []


def test_a_programs_listeners_are_not_on_the_node(sharing):
    name = f"\0{uuid.uuid4()}"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind(name)
        code = f"""
socket.socket().bind({tcp.getsockname()}), unix().bind({name!r})  # The node has these in use.
named_by_the_kernel = unix()
named_by_the_kernel.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
error(named_by_the_kernel.connect, "/tmp")
print(named_by_the_kernel.getsockname()[:1] != b"\\0" or error(named_by_the_kernel.listen) == "EINVAL")"""
        assert said(sharing, code) == ["True"]


def test_the_private_loopback_behaves_as_tcp_does(sharing):
    code = """
import fcntl
server = socket.create_server(("", 0))
host, port = server.getsockname()
caller = socket.socket()
caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
caller.connect((host, port))
caller.send(b"hello")
print(host, server.accept()[0].recv(5).decode(), caller.getpeername() == (host, port))
print(caller.getsockname()[0])
print(error(socket.socket().bind, (host, port)))
server.close()
print(error(socket.socket().connect, (host, port)), error(socket.socket().bind, (host, port)))
print(socket.inet_ntoa(fcntl.ioctl(socket.socket(type=socket.SOCK_DGRAM), 0x8915, b"lo" + bytes(38))[20:24]))
os.mkdir("deeper"), os.chdir("deeper")
server = unix()
server.bind("here"), server.listen(), unix().connect(os.path.abspath("here"))"""
    assert said(sharing, code) == [
        *("127.0.0.1", "hello", "True", "127.0.0.1", "EADDRINUSE", "ECONNREFUSED", "None", "127.0.0.1")
    ]


def test_a_short_datagram_reaches_another_of_the_programs_sockets(sharing):
    code = """
sleeper, waker = unix(socket.SOCK_DGRAM), unix(socket.SOCK_DGRAM)
sleeper.bind("")
waker.sendto(b"wake", sleeper.getsockname())
print(sleeper.recv(9).decode(), error(waker.sendto, bytes(65), sleeper.getsockname()))"""
    assert said(sharing, code) == ["wake", "EMSGSIZE"]


def test_on_an_old_kernel_only_pairs_of_sockets_are_left(sharing, old_kernel):
    assert sharing.isolation.chosen.code == "bubblewrap+no_sockets"
    code = "print(error(socket.socket), error(unix), error(socket.socketpair))"
    assert said(sharing, code) == ["EPERM", "EPERM", "None"]


def test_one_port_can_be_closed_to_a_run_that_has_the_network(executor):
    with socket.create_server(("127.0.0.1", 0)) as closed, socket.create_server(("127.0.0.1", 0)) as other:
        code = f"""
for address in {closed.getsockname()}, {other.getsockname()}:
    print(error(socket.socket().connect, address))
print(error(socket.socket().sendto, b"x", socket.MSG_FASTOPEN, {closed.getsockname()}))"""
        options = {"network": True, "closed_port": closed.getsockname()[1]}
        assert said(executor, code, **options) == ["ECONNREFUSED", "None", "EPERM"]
        assert select.select([closed, other], [], [], 0)[0] == [other]


def test_a_connection_that_has_to_wait_holds_up_nothing_else(executor):
    code = """
import time
server, first = unix(), unix()
server.bind("/tmp/full"), server.listen(0), first.connect("/tmp/full")
waiting = threading.Thread(target=lambda: print(error(unix().connect, "/tmp/full")))
waiting.start(), time.sleep(0.1)
print(error(unix().connect, "/tmp/missing"), waiting.is_alive())
server.accept(), waiting.join()"""
    assert said(executor, code, network=True, closed_port=1) == ["ENOENT", "True", "None"]


def test_a_port_that_cannot_be_closed_is_a_fault(executor, old_kernel):
    with pytest.raises(SiteFault, match=r"needs the sandbox, Linux 5\.9"):
        run(executor, "", network=True, closed_port=1)


def test_a_copy_that_fails_can_end_the_others(executor):
    code = "sys.exit(3) if os.environ['FAILS'] else threading.Event().wait()"
    outcome = run(executor, code, copies=[{"FAILS": ""}, {"FAILS": "yes"}], stops_on_failure=True)
    assert (outcome.status, outcome.stopped) == (3, "")


def test_a_run_can_have_more_paths_devices_and_files(executor):
    code = """
import resource
print(os.path.exists("/etc/passwd"), error(open, "/dev/null", "w"))
print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])"""
    options = {"paths": ["/etc/passwd", "/usr/bin", "/missing"], "devices": ["/dev/missing", "/dev/null"]}
    assert said(executor, code, open_files=2000, **options) == ["True", "None", "2000"]
