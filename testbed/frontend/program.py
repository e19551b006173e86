"""Runs on a front end as the judge, from standard input. Python 3.9 and its standard library only.

The request is a line of JSON, `{"work_dir": ..., "steps": [{"do": NAME, ...}]}`, followed by the bytes that
the steps ask for. The reply is MARKER and a JSON list with one answer for each step.
"""

from __future__ import annotations

import contextlib
import fcntl
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from typing import Any

MARKER = "gridchallenge-reply:"
MAX_OUTPUT = 1 << 20
MAX_RESULT = 48 << 20
Answer = dict[str, Any]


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
    try:
        stdout, stderr = process.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        return {
            "status": None,
            "stdout": "",
            "stderr": f"{argv[0]} did not answer within {seconds:g} s",
            "late": True,
        }
    return {"status": process.returncode, "stdout": _text(stdout), "stderr": _text(stderr)}


def facts() -> Answer:
    disk = os.statvfs(".")
    return {
        "host": socket.gethostname(),
        "work_dir": os.getcwd(),
        "python": sys.version.split()[0],
        "time": time.time(),
        "load": os.getloadavg()[0],
        "cpus": os.cpu_count(),
        "free_bytes": disk.f_bavail * disk.f_frsize,
        "free_inodes": disk.f_favail if disk.f_files else None,
    }


def exists(path: str) -> Answer:
    return {"exists": os.path.exists(path)}


def put(path: str, data: bytes) -> Answer:
    _write(path, data)
    return {}


def start(key: str, job: Answer, script: str, submit: list[str], runner: str, data: bytes) -> Answer:
    """Unpack a job and submit it. A second call gives the first one's answer, and submits nothing."""
    folder = os.path.abspath(f"runs/{key}")
    os.makedirs(folder, exist_ok=True)
    with _locked(f"{folder}/lock"):
        if os.path.exists(f"{folder}/submitted.json"):
            return dict(json.loads(_read(f"{folder}/submitted.json")))
        if not os.path.exists(f"{folder}/job.sh"):
            with tarfile.open(fileobj=io.BytesIO(data)) as bundle:
                # The portal built this archive from names that it has checked.
                bundle.extraction_filter = lambda member, _: member
                bundle.extractall(folder)
            job["cache_dir"] = os.path.abspath("cache")
            job["machine_lock"] = job["machine_lock"] and os.path.abspath(job["machine_lock"])
            shutil.copyfile(runner, f"{folder}/runner.pyz")
            _write(f"{folder}/job.json", json.dumps(job).encode())
            _write(f"{folder}/job.sh", script.encode())
        answer = command(submit, seconds=30, cwd=folder)
        if answer["status"] == 0:
            _write(f"{folder}/submitted.json", json.dumps(answer).encode())
        return answer


def collect(key: str) -> Answer:
    answer: Answer = {"started": os.path.exists(f"runs/{key}/started")}
    for name in ("progress", "result"):
        with contextlib.suppress(FileNotFoundError, ValueError):
            answer[name] = json.loads(_read(f"runs/{key}/{name}.json"))
    with contextlib.suppress(FileNotFoundError):
        answer["log"] = _text(_read(f"runs/{key}/job.log")[-2000:])
    return answer


def remove(key: str) -> Answer:
    if os.path.exists(f"runs/{key}"):
        # A build can leave folders that their owner may not enter.
        command(["chmod", "-R", "u+rwX", f"runs/{key}"], seconds=30)
        shutil.rmtree(f"runs/{key}")
    return {}


STEPS: dict[str, Any] = {
    step.__name__: step for step in (command, facts, exists, put, start, collect, remove)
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
    answers = []
    for step in request["steps"]:
        if "size" in step:
            size = step.pop("size")
            step["data"] = sys.stdin.buffer.read(size)
            if len(step["data"]) != size:
                sys.exit("The request was cut short")
        try:
            answers.append(STEPS[step.pop("do")](**step))
        except (OSError, tarfile.TarError) as error:
            answers.append({"error": str(error)})
    print(f"\n{MARKER}{json.dumps(answers)}")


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
        return file.read(MAX_RESULT)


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
    return data[:MAX_OUTPUT].decode(errors="replace").replace("\0", "")


if __name__ == "__main__":
    main()
