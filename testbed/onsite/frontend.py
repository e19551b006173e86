"""Runs on a front end as the judge, from standard input. Python 3.9 and its standard library only.

The request is a line of JSON, `{"work_dir": ..., "steps": [{"do": NAME, ...}]}`, followed by the bytes that
the steps ask for. The reply is MARKER and a JSON list with one answer for each step.
"""

from __future__ import annotations

import base64
import contextlib
import fcntl
import io
import json
import os
import select
import shlex
import shutil
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

MARKER = "gridchallenge-reply:"
MAX_OUTPUT = 2 << 20
MAX_RESULT = 48 << 20
ENOUGH_RESULTS = 8 << 20  # This plus MAX_RESULT stays under the portal's limit on a reply.
LOG_TAIL = 2000
LOCK_TRIES = 4
SAMPLED_NODES = 32
TOOLCHAIN_FILE = "toolchain.sh"
DATA_SETS = "cache/data"
DISK_RESERVE = 256 << 20  # A data set leaves this much for jobs.
PAUSE_FILES = ("/etc/gridchallenge/pause", "pause")
Answer = dict[str, Any]


class TooLarge(OSError):
    pass


def command(argv: list[str], seconds: float = 10, cwd: str | None = None) -> Answer:
    """Run a program. Its status is None if it is missing or too slow."""
    argv = [sys.executable if word == "{python}" else word for word in argv]
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, cwd=cwd, start_new_session=True
        )
    except OSError as error:
        return {"status": None, "stdout": "", "stderr": f"{argv[0]}: {error.strerror}"}
    end = time.monotonic() + seconds
    try:
        stdout, stderr = _drain(process, end)
        status = process.wait(max(end - time.monotonic(), 0.1))
    except (OverflowError, subprocess.TimeoutExpired) as error:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        late = not isinstance(error, OverflowError)
        said = f"did not answer within {seconds:g} s" if late else f"printed over {MAX_OUTPUT >> 20} MB"
        return {"status": None, "stdout": "", "stderr": f"{argv[0]} {said}", "late": late}
    return {"status": status, "stdout": _text(stdout), "stderr": _text(stderr)}


def facts() -> Answer:
    disk, write_error = os.statvfs("."), None
    try:
        _write("writable", bytes(4096))  # Quotas and read-only mounts don't show as a lack of space.
        os.unlink("writable")
    except FileNotFoundError:
        pass  # A concurrent check removed the file.
    except OSError as error:
        write_error = error.strerror
    return {
        "host": socket.gethostname(),
        "work_dir": os.getcwd(),
        "python": sys.version.split()[0],
        "time": time.time(),
        "load": os.getloadavg()[0],
        "cpus": len(os.sched_getaffinity(0)),
        "gpus": sum(name.startswith("nvidia") and name[6:].isdecimal() for name in os.listdir("/dev")),
        "total_bytes": disk.f_blocks * disk.f_frsize,
        "free_bytes": disk.f_bavail * disk.f_frsize,
        "free_inodes": disk.f_favail if disk.f_files else None,
        "write_error": write_error,
        "paused": any(map(os.path.exists, PAUSE_FILES)),
    }


def interpreter() -> Answer:
    """What it takes to start this program again without the login profile and the preamble."""
    return {"python": sys.executable, "libraries": os.environ.get("LD_LIBRARY_PATH"), "work_dir": os.getcwd()}


def together(steps: Answer) -> Answer:
    """Do named steps at once, so that their time-outs don't add up."""
    found: Answer = {}

    def do(name: str) -> None:
        found[name] = _do(steps[name])

    _in_threads(do, steps)
    return found


def between_runs(lock: str | None, steps: Answer) -> Answer:
    """Do named steps while holding the machine's lock, or nothing if a timed run has it."""
    try:
        descriptor = os.open(os.path.expanduser(lock or ""), os.O_RDWR)
    except OSError:
        return together(steps)  # The lock file is missing or unusable. A run reports the latter.
    try:
        for _ in range(LOCK_TRIES):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.25)  # The holder may be another site's check, which ends soon.
                continue
            except OSError:
                pass
            return together(steps)
        return {"busy": True}
    finally:
        os.close(descriptor)


def knock(places: Answer, seconds: float = 3) -> Answer:
    """Try to connect to each named `[host, port]`. Each name gets its error, or "" on success."""
    waiting, found, end = list(places), {}, time.monotonic() + 2 * seconds

    def work(_: int) -> None:
        with contextlib.suppress(IndexError):
            while time.monotonic() < end:
                name = waiting.pop()
                try:
                    socket.create_connection(tuple(places[name]), seconds).close()
                    found[name] = ""
                except (OSError, UnicodeError, OverflowError) as error:
                    found[name] = getattr(error, "strerror", None) or str(error)

    _in_threads(work, range(min(len(places), 32)), end + seconds)
    return {"places": dict(found)}


def addresses(names: list[str], argv: list[str] | None, seconds: float = 3) -> Answer:
    """Resolve a sample of the nodes: those that `argv` prints as `NODE ADDRESS PORT STATE`, or else `names`.

    Also say where the listed nodes' daemons listen, unless they are off or unresponsive.
    """
    daemons = {}
    if argv:
        rows = [line.split() for line in command(argv, seconds=8)["stdout"].splitlines()]
        names = [row[1] for row in rows if len(row) > 1]
        awake = [
            row for row in rows if len(row) == 4 and row[2].isdecimal() and row[3].rstrip("+-").isalpha()
        ]
        daemons = {name: {"host": host, "port": int(port)} for name, host, port, _ in awake}
    own = os.environ.get("SSH_CONNECTION", "").split()[2:3]
    found: Answer = {}

    def look_up(name: str) -> None:
        with contextlib.suppress(OSError, UnicodeError):
            listed = {str(entry[4][0]) for entry in socket.getaddrinfo(name, None)}
            is_here = all(address.startswith("127.") or address == "::1" for address in listed)
            found[name] = " ".join(own if is_here and own else sorted(listed))

    sample = names[:: len(names) // SAMPLED_NODES + 1]
    _in_threads(look_up, sample, time.monotonic() + seconds)
    return {"names": dict(found), "daemons": daemons}


def put(path: str, data: bytes) -> Answer:
    if not os.path.exists(path) or _read(path) != data:
        _write(path, data)
    return {}


def start(
    key: str,
    job: Answer,
    script: str,
    submit: list[str],
    runner: str,
    data: bytes,
    find: list[str] | None = None,
    paths: Sequence[str] = (),
    variables: Sequence[str] = (),
) -> Answer:
    """Unpack a job and submit it. A repeated call returns the stored answer, and submits nothing.

    The front end's values of the search `paths` and other `variables` are saved in TOOLCHAIN_FILE.
    """
    folder = os.path.abspath(f"runs/{key}")
    os.makedirs(folder, exist_ok=True)
    with _locked(f"{folder}/lock"):
        with contextlib.suppress(FileNotFoundError, ValueError):  # A power cut can leave the file empty.
            return dict(json.loads(_read(f"{folder}/submitted.json")))
        if not os.path.exists(f"{folder}/job.sh"):
            if failure := _write_job(folder, job, runner, data):
                return failure
            _write(f"{folder}/{TOOLCHAIN_FILE}", _exports(paths, variables))
            _write(f"{folder}/job.sh", script.encode())
        elif find:
            # An earlier call may have submitted the job, and ended before it stored the scheduler's answer.
            answer = command(find, seconds=30, cwd=folder)
            if answer["status"] != 0:
                return {"error": answer["stderr"].strip()}
            if answer["stdout"].strip():
                return answer
            if os.path.exists(f"{folder}/started"):
                return {"forgotten": True}
        answer = command(submit, seconds=30, cwd=folder)
        if answer["status"] == 0:
            _write(f"{folder}/submitted.json", json.dumps(answer).encode())
        return answer


def stage(key: str, job: Answer, runner: str, data: bytes) -> Answer:
    """Unpack a job, and leave a ticket for a block's worker to take. A second call does nothing."""
    folder = os.path.abspath(f"runs/{key}")
    os.makedirs(folder, exist_ok=True)
    with _locked(f"{folder}/lock"):
        if not os.path.exists(f"{folder}/staged"):
            if failure := _write_job(folder, job, runner, data):
                return failure
            _write(f"{folder}/staged", b"")
            _write(f"{folder}/ticket", b"")
    return {}


def retract(key: str) -> Answer:
    """Remove a staged job, unless a worker has taken it."""
    with contextlib.suppress(FileNotFoundError), _locked(f"runs/{key}/lock"):
        try:
            os.rename(f"runs/{key}/ticket", f"runs/{key}/retracted")
        except FileNotFoundError:
            if _taker(os.listdir(f"runs/{key}")):
                return {"retracted": False}
    return {"retracted": True, **remove(key)}


def collect(key: str) -> Answer:
    answer: Answer = {}
    entries: list[os.DirEntry[str]] = []
    with contextlib.suppress(OSError, ValueError):
        # Unlike a look-up, a listing makes NFS forget that a name was missing.
        entries = list(os.scandir(f"runs/{key}"))
        names = [entry.name for entry in entries]
        answer.update(started="started" in names, ticket="ticket" in names, taken=_taker(names))
        nodes = [name for name in names if name.startswith("node-") and name.endswith(".json")]
        answer["nodes"] = [json.loads(_read(f"runs/{key}/{name}")) for name in nodes]
    with contextlib.suppress(OSError, ValueError):
        last = max(entry.stat().st_mtime for entry in entries)
        answer["seconds"] = last - os.stat(f"runs/{key}/started").st_mtime
    for name in ("ended", "progress", "result"):  # In this order, an ended run's result is never missed.
        try:
            answer[name] = json.loads(_read(f"runs/{key}/{name}.json"))
        except (FileNotFoundError, ValueError):
            pass
        except TooLarge:
            answer[name] = None  # Tells the portal that the file exists but is too large.
    with contextlib.suppress(OSError):  # After the result, so that this covers the whole of its run.
        names = os.listdir(f"runs/{key}")
        answer["unsuspended"], answer["suspended"] = "unsuspended" in names, "suspended" in names
    with contextlib.suppress(FileNotFoundError), open(f"runs/{key}/job.log", "rb") as log:
        log.seek(max(os.fstat(log.fileno()).st_size - LOG_TAIL, 0))
        answer["log"] = _text(log.read(LOG_TAIL))
    return answer


def tail(key: str, name: str, offset: int, most: int) -> Answer:
    """Read part of a regular file. An entry may have put a link or a pipe there, which is not read."""
    try:
        descriptor = os.open(f"runs/{key}/{name}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        return {}
    try:
        is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
        return {"base64": base64.b64encode(os.pread(descriptor, most, offset)).decode()} if is_file else {}
    finally:
        os.close(descriptor)


def remove(key: str) -> Answer:
    if os.path.exists(f"runs/{key}"):
        # A build can leave folders that their owner may not enter.
        command(["chmod", "-R", "u+rwX", f"runs/{key}"], seconds=30)
        shutil.rmtree(f"runs/{key}")
    return {}


def append_data(sha256: str, offset: int, total: int, data: bytes) -> Answer:
    """Add a piece to a data set of `total` bytes if it fits on at `offset`, and say how many are held.

    The runner verifies the whole. A call that is repeated, even at the same time, writes the same bytes.
    """
    home = f"{DATA_SETS}/{sha256}"
    os.makedirs(home, exist_ok=True)
    with _locked(f"{home}/sending"):
        with contextlib.suppress(FileNotFoundError):
            if os.path.getsize(f"{home}/content") == total:
                return {"held": total}
            os.unlink(f"{home}/content")
        with open(os.open(f"{home}/incoming", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            if (held := file.seek(0, os.SEEK_END)) > total:
                held = file.truncate(file.seek(0))
            if shutil.disk_usage(home).free < total - held + DISK_RESERVE:
                raise OSError(
                    f"The work folder's disk has no room for another {(total - held >> 20) + 1} MB."
                )
            if held == offset:
                held += file.write(data)
                file.flush()
                os.fsync(file.fileno())  # Otherwise the kernel would write it out during a timed run.
        if held == total:
            os.rename(f"{home}/incoming", f"{home}/content")
    return {"held": held}


def remove_data(sha256: str) -> Answer:
    if os.path.exists(f"{DATA_SETS}/{sha256}"):
        shutil.rmtree(f"{DATA_SETS}/{sha256}")
    return {}


STEPS: dict[str, Any] = {
    step.__name__: step
    for step in (
        command,
        facts,
        interpreter,
        together,
        between_runs,
        knock,
        addresses,
        put,
        start,
        stage,
        retract,
        collect,
        tail,
        remove,
        append_data,
        remove_data,
    )
}


def main() -> None:
    # A dropped connection must not stop us between submitting a job and recording that we did.
    signal.signal(signal.SIGHUP, lambda *_: None)
    os.umask(0o077)
    request = json.loads(sys.stdin.buffer.readline())
    try:
        _enter(os.path.expanduser(request["work_dir"]))
    except OSError as error:
        sys.exit(f"The work folder {request['work_dir']} can't be used: {error.strerror or error}")
    answers, result_bytes = [], 0
    for step in request["steps"]:
        if "size" in step:
            size = step.pop("size")
            step["data"] = sys.stdin.buffer.read(size)
            if len(step["data"]) != size:
                sys.exit("The request was cut short")
        answer = _do(step)
        if "result" in answer and result_bytes > ENOUGH_RESULTS:
            del answer["result"]
            answer["result_waits"] = True  # A later poll fetches the result.
        result_bytes += len(json.dumps(answer["result"])) if "result" in answer else 0
        answers.append(answer)
    print(f"\n{MARKER}{json.dumps(answers)}")


def _do(step: Answer) -> Answer:
    try:
        return dict(STEPS[step.pop("do")](**step))
    except OSError as error:
        return {"error": str(error)}


def _in_threads(function: Callable[[Any], None], items: Iterable[Any], end: float | None = None) -> None:
    """Call `function` on all the items at once. Calls that are still running at `end` are abandoned."""
    threads = [threading.Thread(target=function, args=(item,), daemon=True) for item in items]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(None if end is None else max(end - time.monotonic(), 0))


def _drain(process: subprocess.Popen[bytes], end: float) -> list[bytes]:
    """Read both streams to their ends, unless one passes MAX_OUTPUT or the time passes `end`."""
    assert process.stdout
    assert process.stderr
    with process.stdout as out, process.stderr as err:
        read = {out.fileno(): bytearray(), err.fileno(): bytearray()}
        unfinished = list(read)
        while unfinished:
            ready = select.select(unfinished, [], [], max(end - time.monotonic(), 0))[0]
            if not ready:
                raise subprocess.TimeoutExpired(process.args, 0)
            for descriptor in ready:
                chunk = os.read(descriptor, 1 << 16)
                read[descriptor] += chunk
                if len(read[descriptor]) > MAX_OUTPUT:
                    raise OverflowError
                if not chunk:
                    unfinished.remove(descriptor)
    return [bytes(stream) for stream in read.values()]


def _compiled(zipapp: str) -> str:
    """A copy that has bytecode too, or every job would compile it. Another Python uses the sources."""
    path = f"{os.path.basename(zipapp)}.{sys.implementation.cache_tag}"
    if not os.path.exists(path) or os.path.getsize(path) <= os.path.getsize(zipapp):  # As after a power cut.
        import importlib.util
        import marshal
        import zipfile

        with open(zipapp, "rb") as file:
            content = io.BytesIO(file.read())
        header = importlib.util.MAGIC_NUMBER + b"\1" + bytes(11)  # Never compared with its source.
        with zipfile.ZipFile(content, "a") as archive:
            for name in [name for name in archive.namelist() if name.endswith(".py")]:
                code = compile(archive.read(name), name, "exec", dont_inherit=True)
                archive.writestr(zipfile.ZipInfo(f"{name}c"), header + marshal.dumps(code))
        _write(path, content.getvalue())
    return path


def _write_job(folder: str, job: Answer, runner: str, data: bytes) -> Answer | None:
    """Write the job's files. On failure, delete them and return the error with the disk's state."""
    job["cache_dir"] = os.path.abspath("cache")
    job["machine_lock"] = job["machine_lock"] and os.path.abspath(os.path.expanduser(job["machine_lock"]))
    try:
        if "workers" not in job:  # A block has no files of its own.
            _unpack(data, folder)
        shutil.copyfile(_compiled(runner), f"{folder}/runner.pyz")
        _write(f"{folder}/job.json", json.dumps(job).encode())
    except (OSError, UnicodeError) as error:
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry.path)
            elif entry.name != "lock":
                os.unlink(entry.path)
        return {"error": str(error), "disk": facts()}
    return None


def _exports(paths: Sequence[str], variables: Sequence[str]) -> bytes:
    """Shell lines that set these variables as they are here. A node's own search path is appended."""
    values = {name: shlex.quote(value) for name, value in os.environ.items() if value}
    lines = [f"export {name}={values[name]}\n" for name in variables if name in values]
    lines += [
        f'[ "${name}" = {values[name]} ] || export {name}={values[name]}"${{{name}:+:${name}}}"\n'
        for name in paths
        if name in values
    ]
    return os.fsencode("".join(lines))


def _taker(names: list[str]) -> str:
    """The key of the block whose worker took the job, from the names in the job's folder."""
    return next((name.split("-")[1] for name in names if name.startswith("taken-")), "")


def _unpack(data: bytes, folder: str) -> None:
    import tarfile  # Slow to import, and polls run beside timed runs.
    import zlib

    try:
        with tarfile.open(fileobj=io.BytesIO(data)) as bundle:
            # The portal built this archive from names that it has checked.
            bundle.extraction_filter = lambda member, _: member
            bundle.extractall(folder)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise OSError(f"The archive is damaged: {error}") from error


def _enter(folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    status = os.stat(".")
    if status.st_uid != os.getuid():
        raise OSError("the judge account has to own it, since it holds hidden inputs")
    if status.st_mode & 0o077:
        os.chmod(".", 0o700)


@contextlib.contextmanager
def _locked(path: str) -> Iterator[None]:
    with open(path, "w") as file:
        # Some cluster file systems have no locks. The job script still runs only once there.
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        data = file.read(MAX_RESULT + 1)
    if len(data) > MAX_RESULT:
        raise TooLarge(f"{path} is over {MAX_RESULT >> 20} MB")
    return data


def _write(path: str, data: bytes) -> None:
    draft = f"{path}.{os.getpid()}"
    try:
        with open(draft, "wb") as file:
            file.write(data)
        os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)


def _text(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "")


if __name__ == "__main__":
    main()
