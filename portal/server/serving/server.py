"""The embedded portal: a data folder, a broker, gunicorn, a worker and beat."""

import contextlib
import fcntl
import http.client
import ipaddress
import os
import secrets
import shutil
import signal
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from portal.runtime import Runtime
from portal.server.errors import CommandError
from portal.server.serving import data_folder, processes
from portal.server.serving.supervisor import Child, Supervisor

MAX_SOCKET_PATH = 100
START_SECONDS = 120


class Server:
    def __init__(self, data_dir: Path, listener: socket.socket, url: str, supervisor: Supervisor) -> None:
        self.data_dir, self.listener, self.url, self.supervisor = data_dir, listener, url, supervisor

    def migrate(self) -> None:
        """Load Django into this process, and bring the database up to date.

        The connection stays open. While it does, SQLite needn't remove and recreate its write-ahead log
        around each request, which is slow, and impossible on a full disk.
        """
        data_folder.load_django()
        data_folder.migrate()
        data_folder.merge_database_log(self.data_dir)  # Migrations leave megabytes in the log.

    def start(self) -> None:
        descriptor = self.listener.fileno()
        self.supervisor.add(
            Child("web server", processes.web(f"fd://{descriptor}"), [descriptor], signal.SIGQUIT)
        )
        for _ in range(_worker_count()):
            self.supervisor.add(Child("worker", processes.worker(), stop_signal=signal.SIGKILL))
        self.supervisor.add(Child("beat", processes.beat(), stop_signal=signal.SIGKILL))

    def wait_until_answering(self) -> None:
        if not self.wait_for(self._answers, START_SECONDS):
            raise CommandError("The web server didn't start. Its messages are above.")

    def wait_for(self, condition: Callable[[], bool], seconds: float) -> bool:
        end = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > end:
                return False
            self.supervisor.restart_ended()
            time.sleep(0.1)
        return True

    def run_until_stopped(self) -> None:
        while True:
            self.supervisor.restart_ended()
            time.sleep(0.5)

    def _answers(self) -> bool:
        host, port = self.listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        try:
            with contextlib.closing(http.client.HTTPConnection(host, port, timeout=5)) as connection:
                connection.request("GET", "/", headers={"Host": "localhost", "X-Forwarded-Proto": "https"})
                return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False


@contextlib.contextmanager
def serving(data_dir: Path, bind: str, port: int) -> Iterator[Server]:
    """Lock the folder, bind the port and start the broker. Ctrl-C or SIGTERM stops every process."""
    data_dir = data_dir.expanduser().resolve()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respects nohup.
            signal.signal(number, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        stack.enter_context(_exclusive(data_dir))
        listener = stack.enter_context(_listen(bind, port))
        url = os.environ.get("GRIDCHALLENGE_PUBLIC_URL", "").rstrip("/") or _own_url(listener)
        data_folder.use(data_dir)
        supervisor = Supervisor()
        redis_socket = _start_redis(data_dir, supervisor, stack)
        stack.callback(supervisor.stop)
        Runtime(url, redis_socket).write(data_dir)
        server = Server(data_dir, listener, url, supervisor)
        if redis_socket and not server.wait_for(Path(redis_socket).exists, 30):
            raise CommandError("redis-server didn't start. Set GRIDCHALLENGE_BROKER=spool to do without it.")
        yield server


def _worker_count() -> int:
    text = os.environ.get("GRIDCHALLENGE_WORKERS") or "1"
    if not text.isdecimal() or not 1 <= int(text) <= 64:
        raise CommandError(f"GRIDCHALLENGE_WORKERS is {text!r}. Give a number from 1 to 64.")
    return int(text)


@contextlib.contextmanager
def _exclusive(data_dir: Path) -> Iterator[None]:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(data_dir.iterdir()):
            data_dir.chmod(0o700)
        descriptor = os.open(data_dir / "serve.lock", os.O_WRONLY | os.O_CREAT, 0o600)
    except OSError as error:
        raise CommandError(f"Can't use {data_dir} as the data folder: {error.strerror}.") from error
    with open(descriptor, "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise CommandError(f"A portal is already running on {data_dir}.") from error
        data_folder.require_no_unfinished_restore(data_dir)
        data_folder.create_database_file(data_dir)
        try:
            yield
        finally:
            data_folder.merge_database_log(data_dir)


def _listen(bind: str, port: int) -> socket.socket:
    """The supervisor owns the socket, so that requests wait instead of failing while gunicorn restarts."""
    try:
        family = socket.AF_INET6 if ":" in bind else socket.AF_INET
        return socket.create_server((bind, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        cause = os.strerror(number) if (number := getattr(error, "errno", None) or 0) > 0 else error
        raise CommandError(f"Can't listen on {bind} port {port}: {cause}. Try another --port.") from error


def _own_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _start_redis(data_dir: Path, supervisor: Supervisor, stack: contextlib.ExitStack) -> str:
    program = shutil.which("redis-server")
    if not program or "REDIS_URL" in os.environ or os.environ.get("GRIDCHALLENGE_BROKER") == "spool":
        return ""
    # The name is new each time, since an earlier Redis that is still exiting would remove the socket.
    path = data_dir / f"redis-{secrets.token_hex(2)}.sock"
    for old in data_dir.glob("redis-*.sock"):
        old.unlink(missing_ok=True)
    # The path has to fit in a socket address, and in a URL unescaped.
    if len(os.fsencode(path)) > MAX_SOCKET_PATH or not str(path).isascii() or set(str(path)) & set("%?#; "):
        path = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="gridchallenge-", dir="/tmp")),
            "redis.sock",
        )
    argv = [program, "--port", "0", "--unixsocket", str(path), "--unixsocketperm", "600"]
    argv += ["--save", "", "--logfile", os.devnull]
    argv += ["--hz", "2"]  # Background runs each second. They are most of an idle Redis's CPU time.
    supervisor.add(Child("broker", argv))
    return str(path)
