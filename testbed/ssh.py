"""SSH to sites. Host keys are pinned, and every call has an overall deadline and a cap on its output."""

import base64
import contextlib
import dataclasses
import hashlib
import io
import queue
import select
import shlex
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import paramiko

CONNECT_SECONDS = 10.0
KEEP_IDLE_SECONDS = 20.0
MAX_OUTPUT_BYTES = 64 * 1024 * 1024
MAX_LOGIN_TEST_BYTES = 4 * 1024 * 1024  # Lower, since health checks repeat against a flooding site.
KEPT_STDERR_BYTES = 16 * 1024
CHUNK = 256 * 1024
# At most one spare connection for each target, so that polling a site doesn't log in every second.
_idle: dict["Target", "_Connection"] = {}
_idle_lock = threading.Lock()


class SshError(Exception):
    """The message says what was seen, and `advice` what to try. `plain` names no host or account."""

    def __init__(self, message: str, advice: str = "", plain: str = "The portal can't log in.") -> None:
        super().__init__(message)
        self.advice, self.plain = advice, plain


class LoginRefused(SshError):
    pass


class HostKeyChanged(SshError):
    def __init__(self, target: "Target", offered: str) -> None:
        super().__init__(
            f"The host key of {target.host} has changed to {fingerprint(offered)}.",
            "If the site's administrator says that is right, confirm it on the site's connection page.",
            "Its host key has changed, and has yet to be confirmed.",
        )
        self.target, self.offered = target, offered


@dataclasses.dataclass(frozen=True)
class Target:
    host: str
    port: int
    user: str
    host_key: str  # "type base64"
    private_key: str = dataclasses.field(repr=False)
    jump: "Target | None" = None


@dataclasses.dataclass(frozen=True)
class Output:
    status: int  # -1 if a signal ended the command.
    stdout: bytes
    stderr: bytes  # Only the last KEPT_STDERR_BYTES.


def fingerprint(key: str) -> str:
    digest = hashlib.sha256(base64.b64decode(key.split()[1])).digest()
    return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"


def fetch_host_key(target: Target) -> str:
    """Return the key that the host offers, for a person to confirm. Nothing is sent as the target's user."""
    with contextlib.closing(_Connection(target)) as connection, connection.deadline(CONNECT_SECONDS):
        return _key_line(connection.handshake(target, pinned=False).get_remote_server_key())


def run(
    target: Target, argv: Sequence[str], stdin: bytes = b"", *, seconds: float, fresh: bool = False
) -> Output:
    """Run a command and return what it wrote, or raise SshError within `seconds`.

    A recent connection is used again unless `fresh`, which is for callers that test the login itself.
    """
    end = time.monotonic() + seconds
    connection, channel = (None if fresh else _take_idle(target)), None
    if connection:
        with contextlib.suppress(SshError), connection.deadline(min(seconds / 2, 3)):
            channel = connection.transports[-1].open_session()
    if connection is None or channel is None:
        connection = _Connection(target)
        with connection.deadline(min(end - time.monotonic(), CONNECT_SECONDS * (2 if target.jump else 1))):
            channel = connection.log_in(target).open_session()
    with connection.deadline(end - time.monotonic()):
        channel.exec_command(shlex.join(argv))
        output = _exchange(channel, stdin, MAX_LOGIN_TEST_BYTES if fresh else MAX_OUTPUT_BYTES)
        channel.close()
    if fresh:
        connection.close()
    else:
        _keep_idle(connection)
    return output


def close_idle(older_than: float = KEEP_IDLE_SECONDS) -> None:
    with _idle_lock:
        old = [each for each in _idle.values() if time.monotonic() - each.last_used >= older_than]
        for connection in old:
            del _idle[connection.target]
    for connection in old:
        connection.close()


def _exchange(channel: paramiko.Channel, stdin: bytes, max_bytes: int) -> Output:
    """Write and read at once: either side stalls if the other's window fills."""

    def feed() -> None:
        # The command may exit without reading; its status and messages then say why.
        with contextlib.suppress(OSError, EOFError, paramiko.SSHException):
            view = memoryview(stdin)
            for start in range(0, len(view), CHUNK):
                channel.sendall(bytes(view[start : start + CHUNK]))
            channel.shutdown_write()

    threading.Thread(target=feed, daemon=True).start()
    stdout, stderr, received = bytearray(), b"", 0
    while True:
        ended = channel.eof_received or channel.closed
        out = channel.recv(CHUNK) if channel.recv_ready() else b""
        err = channel.recv_stderr(CHUNK) if channel.recv_stderr_ready() else b""
        stdout += out
        stderr = (stderr + err)[-KEPT_STDERR_BYTES:]
        received += len(out) + len(err)
        if received > max_bytes:
            raise SshError(
                f"The site sent more than {max_bytes >> 20} MB of output.",
                "Look for a login script that prints without end.",
                "The front end floods the connection with output.",
            )
        if not (out or err):
            if ended:
                break
            select.select([channel], [], [], 0.2)
    status = channel.recv_exit_status()
    if status == -1 and not channel.get_transport().is_active():
        raise EOFError("the connection dropped")
    return Output(status, bytes(stdout), stderr)


class _Tunnel:
    """A jump host's channel as a socket. Paramiko's thread closes it last, and expects that not to fail."""

    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def __getattr__(self, name: str) -> Any:
        return getattr(self._channel, name)

    def close(self) -> None:
        with contextlib.suppress(OSError, EOFError):
            self._channel.close()


class _Connection:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.transports: list[paramiko.Transport] = []  # Jump hosts first.
        self.socket: socket.socket | None = None
        self.current_hop = target
        self.last_used = 0.0

    def log_in(self, target: Target) -> paramiko.Transport:
        transport = self.handshake(target, pinned=True)
        try:
            transport.auth_publickey(
                target.user, paramiko.Ed25519Key(file_obj=io.StringIO(target.private_key))
            )
        except paramiko.AuthenticationException as error:
            if not transport.is_active():
                raise EOFError("the connection dropped") from error
        if not transport.is_authenticated():
            raise LoginRefused(
                f"{target.host} refused the portal's key for the user {target.user}.",
                "Check that the key is authorised for that user, and that the account isn't locked.",
                "The front end refuses the portal's login.",
            )
        return transport

    def handshake(self, target: Target, *, pinned: bool) -> paramiko.Transport:
        link: Any
        if target.jump:
            jump = self.log_in(target.jump)
            self.current_hop = target
            link = _Tunnel(jump.open_channel("direct-tcpip", (target.host, target.port), ("127.0.0.1", 0)))
        else:
            self.current_hop = target
            link = self.socket = _connect(target, self.end)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Saves 50 ms on every command.
        transport = paramiko.Transport(link)
        self.transports.append(transport)
        if target.host_key:
            # A site that gains a second kind of host key hasn't changed the pinned one.
            kind, options = target.host_key.split()[0], transport.get_security_options()
            wanted = "rsa-sha2" if kind == "ssh-rsa" else kind
            options.key_types = sorted(options.key_types, key=lambda name: not name.startswith(wanted))
        transport.start_client()
        offered = _key_line(transport.get_remote_server_key())
        if pinned and offered.split() != target.host_key.split()[:2]:
            raise HostKeyChanged(target, offered)
        return transport

    @contextlib.contextmanager
    def deadline(self, seconds: float) -> Iterator[None]:
        """Cut the connection after `seconds`, which ends any wait inside paramiko. An error closes it too."""
        self.seconds = max(seconds, 0.01)
        self.end = end = time.monotonic() + self.seconds
        timer = threading.Timer(self.seconds, self._cut)
        timer.daemon = True
        timer.start()
        try:
            yield
            if time.monotonic() >= end:  # Whatever was read after the cut is incomplete.
                raise TimeoutError
        except (OSError, EOFError, UnicodeError, paramiko.SSHException) as error:
            self.close()
            raise self._explain(error, late=time.monotonic() >= end) from error
        except BaseException:
            self.close()
            raise
        finally:
            timer.cancel()

    def close(self) -> None:
        self._cut()
        for transport in reversed(self.transports):
            with contextlib.suppress(OSError, EOFError):
                transport.close()
        if self.socket:
            self.socket.close()

    def _cut(self) -> None:
        if self.socket:
            with contextlib.suppress(OSError):
                self.socket.shutdown(socket.SHUT_RDWR)

    def _explain(self, error: Exception, *, late: bool) -> SshError:
        place = f"{self.current_hop.host} port {self.current_hop.port}"
        who = "The front end" if self.current_hop == self.target else "The jump host"
        if late or any(isinstance(each, TimeoutError) for each in (error, error.__context__)):
            advice = "Check that the host is up, isn't overloaded, and has no hung file system."
            return SshError(
                f"{place} did not answer within {self.seconds:.0f} s.", advice, f"{who} does not answer."
            )
        if isinstance(error, ConnectionRefusedError):
            return SshError(
                f"{place} refused the connection.",
                "Check that the host is up and sshd is running.",
                f"{who} refused the connection.",
            )
        if isinstance(error, socket.gaierror | UnicodeError):
            return SshError(
                f"The name {self.current_hop.host} can't be resolved.",
                "Check its spelling, and DNS.",
                f"{who}'s name can't be resolved.",
            )
        if isinstance(error, paramiko.ChannelException):
            advice = "Check that sshd runs there and that the jump host allows TCP forwarding."
            return SshError(
                f"The jump host could not reach {place}.", advice, "The jump host can't reach the front end."
            )
        # Paramiko wraps an error that it meets while reading the server's banner.
        if any(isinstance(each, EOFError | ConnectionResetError) for each in (error, error.__context__)):
            return SshError(
                f"{place} closed the connection.",
                "Check that sshd is running, and read its log.",
                f"{who} closed the connection.",
            )
        return SshError(f"SSH to {place} failed: {str(error)[:300]!r}", "Check the network, and sshd's log.")


def _take_idle(target: Target) -> _Connection | None:
    close_idle()
    with _idle_lock:
        return _idle.pop(target, None)


def _keep_idle(connection: _Connection) -> None:
    connection.last_used = time.monotonic()
    with _idle_lock:
        displaced = _idle.get(connection.target)
        _idle[connection.target] = connection
    if displaced:
        displaced.close()


def _connect(target: Target, end: float) -> socket.socket:
    """Connect by `end`. A name's look-up has no time-out of its own, so it gets a thread."""
    outcome: queue.SimpleQueue[socket.socket | OSError | UnicodeError] = queue.SimpleQueue()
    seconds = max(end - time.monotonic(), 0.01)

    def attempt() -> None:
        try:
            outcome.put(socket.create_connection((target.host, target.port), seconds))
        except (OSError, UnicodeError) as error:
            outcome.put(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        link = outcome.get(timeout=seconds)
    except queue.Empty:
        raise TimeoutError from None
    if not isinstance(link, socket.socket):
        raise link
    return link


def _key_line(key: paramiko.PKey) -> str:
    return f"{key.get_name()} {key.get_base64()}"
