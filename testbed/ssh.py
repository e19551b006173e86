"""SSH to sites. Host keys are pinned, and every call has an overall deadline and a cap on its output."""

import base64
import contextlib
import dataclasses
import functools
import io
import queue
import select
import shlex
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import paramiko
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from accounts.formats.credentials import host_keys

CONNECT_SECONDS = 10.0
KEEP_IDLE_SECONDS = 75.0
MAX_REUSE_SECONDS = 300.0  # So that a key that the site has removed does end our access.
MAX_OUTPUT_BYTES = 64 * 1024 * 1024
MAX_LOGIN_TEST_BYTES = 4 * 1024 * 1024  # Lower, since health checks repeat against a flooding site.
KEPT_STDERR_BYTES = 16 * 1024
CHUNK = 256 * 1024
# Each type of key that the portal logs in with: paramiko's class, and a server's name for its signatures.
KEY_TYPES: dict[str, tuple[type[paramiko.PKey], str]] = {
    "ed25519": (paramiko.Ed25519Key, "ssh-ed25519"),
    "ecdsa": (paramiko.ECDSAKey, "ecdsa-sha2-nistp256"),
    "rsa": (paramiko.RSAKey, "rsa-sha2-"),
}
MAX_ADDRESSES = 16
# At most one spare connection for each target, so that polling a site doesn't log in every second.
_idle: dict["Target", "_Connection"] = {}
_idle_lock = threading.Lock()
T = TypeVar("T")


class SshError(Exception):
    """The message says what was seen, and `advice` what to try. `plain` names no host or account."""

    def __init__(self, message: str, advice: str = "", plain: str = "The portal can't log in.") -> None:
        super().__init__(message)
        self.advice, self.plain = advice, plain


class LoginRefused(SshError):
    key_types: Sequence[
        str
    ] = ()  # Those that the server says it takes. Before OpenSSH 9.6 it names them all.


class SecondFactorNeeded(LoginRefused):
    def __init__(self, target: "Target", methods: Sequence[str]) -> None:
        known = [name for name in ("keyboard-interactive", "password", "gssapi-with-mic") if name in methods]
        wants = f"a second factor ({' or '.join(known)})" if known else "a second factor"
        self.request = (
            f"{target.host} asks {target.user} for {wants}, which a program can't give. Please add these "
            "lines at the end of /etc/ssh/sshd_config on each login node, but before any other Match block, "
            "and reload sshd:\n\n"
            f"Match User {target.user}\n    PubkeyAuthentication yes\n    AuthenticationMethods publickey\n\n"
            "To exempt the portal's server alone, end the Match line with Address and that server's address."
        )
        super().__init__(
            f"{target.host} asks the user {target.user} for {wants}, which the portal can't give.",
            "Ask the site's administrator to exempt that user. The site's Connection page has the lines.",
            "The front end asks for a second factor.",
        )


class HostKeyChanged(SshError):
    def __init__(self, target: "Target", offered: str, remark: str = "") -> None:
        fingerprint = host_keys.fingerprint(offered)
        super().__init__(
            f"The host key of {target.host} has changed to {fingerprint}. {remark}".strip(),
            "If the site's administrator says that is right, as for a further login node, confirm it on the "
            "site's connection page.",
            "Its host key has changed, and has yet to be confirmed.",
        )
        self.target, self.offered = target, offered


@dataclasses.dataclass(frozen=True)
class Target:
    host: str
    port: int
    user: str
    host_key: str  # The lines that `host_keys` describes.
    private_key: str = dataclasses.field(repr=False)
    jump: "Target | None" = None
    spare_keys: tuple[str, ...] = dataclasses.field(default=(), repr=False)  # Of other types, tried in turn.


@dataclasses.dataclass(frozen=True)
class Output:
    status: int  # -1 if a signal ended the command.
    stdout: bytes
    stderr: bytes  # Only the last KEPT_STDERR_BYTES.
    key_type: str = ""  # Of the key that logged in.


def fetch_host_key(target: Target) -> str:
    """Return the key that the host offers, for a person to confirm. Nothing is sent as the target's user."""
    with contextlib.closing(_Connection(target)) as connection, connection.deadline(CONNECT_SECONDS):
        return _key_line(connection.handshake(target, pinned=False).get_remote_server_key())


def fetch_certificate(target: Target) -> str:
    """Return the host's certificate, unchecked, or an empty string if it has none."""
    with contextlib.closing(_Connection(target)) as connection, connection.deadline(CONNECT_SECONDS):
        transport = connection.handshake(target, pinned=False, certificate=True)
        return _certificate_line(transport.get_remote_server_key())


def addresses(target: Target) -> list[str]:
    """Each address of the target's name. Behind a jump host, which looks the name up, it is the name."""
    if target.jump:
        return [target.host]
    try:
        found = _within(CONNECT_SECONDS, lambda: socket.getaddrinfo(target.host, 0, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError) as error:
        raise _explain(error, target) from error
    return list(dict.fromkeys(str(each[4][0]) for each in found))[:MAX_ADDRESSES]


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
    return dataclasses.replace(output, key_type=connection.key_type)


def close_idle(older_than: float = KEEP_IDLE_SECONDS) -> None:
    with _idle_lock:
        now = time.monotonic()
        old = [
            each
            for each in _idle.values()
            if now - each.last_used >= older_than or now - each.opened >= MAX_REUSE_SECONDS
        ]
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


class _Transport(paramiko.Transport):
    trusted = ""
    wants_certificate = False

    @property
    def preferred_keys(self) -> list[str]:
        """Ask first for what is trusted: a host that gains a second kind of key hasn't changed the first."""
        kinds = tuple(key.split()[0].replace("ssh-rsa", "rsa-sha2") for key in host_keys.keys(self.trusted))
        return sorted(
            super().preferred_keys,
            key=lambda name: (
                name.endswith(host_keys.CERTIFICATE_SUFFIX) != self.wants_certificate,
                not name.startswith(kinds),
            ),
        )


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
        self.opened = self.last_used = time.monotonic()
        self.seconds = CONNECT_SECONDS
        self.key_type = ""

    def log_in(self, target: Target) -> paramiko.Transport:
        transport = self.handshake(target, pinned=True)
        keys = [_load(text) for text in (target.private_key, *target.spare_keys)]
        was_refused = False
        for key_type, key in keys:
            try:
                further = transport.auth_publickey(target.user, key)
            except paramiko.BadAuthenticationType as error:  # The other factor comes first, or alone.
                raise SecondFactorNeeded(target, error.allowed_types) from error
            except (paramiko.SSHException, OSError, EOFError) as error:
                if transport.is_active() and isinstance(error, paramiko.AuthenticationException):
                    was_refused = True
                    continue
                # sshd hangs up at MaxAuthTries, and paramiko does if the server takes no RSA signature.
                if was_refused or key_type not in _key_types(transport):
                    break
                raise EOFError("the connection dropped") from error
            if not transport.is_authenticated():
                raise SecondFactorNeeded(target, further)
            self.key_type = key_type
            return transport
        refusal = LoginRefused(
            f"{target.host} refused the portal's key for the user {target.user}.",
            "Check that the key is authorised for that user, and that the account isn't locked. If sshd "
            "refuses this type of key, as under a FIPS policy, choose another on the site's Connection page.",
            "The front end refuses the portal's login.",
        )
        refusal.key_types = _key_types(transport)
        raise refusal

    def handshake(self, target: Target, *, pinned: bool, certificate: bool = False) -> paramiko.Transport:
        link: Any
        if target.jump:
            jump = self.log_in(target.jump)
            self.current_hop = target
            link = _Tunnel(jump.open_channel("direct-tcpip", (target.host, target.port), ("127.0.0.1", 0)))
        else:
            self.current_hop = target
            link = self.socket = _connect(target, self.end)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Saves 50 ms on every command.
        transport = _Transport(link)
        self.transports.append(transport)
        transport.trusted = target.host_key
        transport.wants_certificate = certificate or bool(host_keys.authorities(target.host_key))
        transport.start_client()
        if pinned:
            _check_host(target, transport.get_remote_server_key())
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
            hop, late = self.current_hop, time.monotonic() >= end
            raise _explain(error, hop, is_jump=hop != self.target, late=late, seconds=self.seconds) from error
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


def _explain(
    error: Exception,
    hop: Target,
    *,
    is_jump: bool = False,
    late: bool = False,
    seconds: float = CONNECT_SECONDS,
) -> SshError:
    place = f"{hop.host} port {hop.port}"
    who = "The jump host" if is_jump else "The front end"
    if late or any(isinstance(each, TimeoutError) for each in (error, error.__context__)):
        advice = "Check that the host is up, isn't overloaded, and has no hung file system."
        return SshError(f"{place} did not answer within {seconds:.0f} s.", advice, f"{who} does not answer.")
    if isinstance(error, ConnectionRefusedError):
        return SshError(
            f"{place} refused the connection.",
            "Check that the host is up and sshd is running.",
            f"{who} refused the connection.",
        )
    if isinstance(error, socket.gaierror | UnicodeError):
        return SshError(
            f"The name {hop.host} can't be resolved.",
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
    seconds = max(end - time.monotonic(), 0.01)
    return _within(seconds, lambda: socket.create_connection((target.host, target.port), seconds))


def _within(seconds: float, call: Callable[[], T]) -> T:
    """A name's look-up has no time-out of its own, so it gets a thread."""
    outcome: queue.SimpleQueue[T | OSError | UnicodeError] = queue.SimpleQueue()

    def attempt() -> None:
        try:
            outcome.put(call())
        except (OSError, UnicodeError) as error:
            outcome.put(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        result = outcome.get(timeout=seconds)
    except queue.Empty:
        raise TimeoutError from None
    if isinstance(result, OSError | UnicodeError):
        raise result
    return result


def _check_host(target: Target, key: paramiko.PKey) -> None:
    """Paramiko has checked that the host holds this key. It doesn't look at a certificate."""
    offered, certificate, remark = _key_line(key), _certificate_line(key), ""
    if offered in host_keys.keys(target.host_key):
        return
    if certificate and (authorities := host_keys.authorities(target.host_key)):
        try:
            host_keys.check(certificate, target.host, authorities)
        except host_keys.OutOfDate as fault:  # Contact resumes by itself once it is renewed.
            raise SshError(
                f"The host certificate of {target.host} {fault}.",
                "Ask the site's administrator to renew it, and check the portal's clock.",
                "Its host certificate is out of date.",
            ) from None
        except host_keys.BadCertificate as fault:
            remark = f"Its certificate {fault}."
        else:
            return
    raise HostKeyChanged(target, offered, remark)


@functools.lru_cache(256)  # Checking an RSA key takes longer than a login.
def _load(text: str) -> tuple[str, paramiko.PKey]:
    key = serialization.load_ssh_private_key(text.encode(), None, unsafe_skip_rsa_key_validation=True)
    name = "rsa" if isinstance(key, rsa.RSAPrivateKey) else "ecdsa" if hasattr(key, "curve") else "ed25519"
    return name, KEY_TYPES[name][0].from_private_key(io.StringIO(text))


def _key_types(transport: paramiko.Transport) -> list[str]:
    listed = getattr(transport, "server_extensions", {}).get("server-sig-algs", b"").decode("latin-1")
    return [
        name
        for name, (_, signature) in KEY_TYPES.items()
        if not listed or any(each.startswith(signature) for each in listed.split(","))
    ]


def _key_line(key: paramiko.PKey) -> str:
    return f"{key.get_name()} {key.get_base64()}"


def _certificate_line(key: paramiko.PKey) -> str:
    blob = key.public_blob
    return f"{blob.key_type} {base64.b64encode(blob.key_blob).decode()}" if blob else ""
