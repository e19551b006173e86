"""Make a node's fragments, side by side and in one sandbox. This is a program of its own.

Its argument names a JSON request, and the seed is on standard input. It prints a JSON report: the `sum` of
the fragments' hashes, their `size`, and whether they `passed` the room that they have. The first failure adds
the disk's `error`, or the generator's `status` and the `number` that it failed on.
"""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any

BLOCK = 4096


def footprint(size: int) -> int:
    """A file takes whole blocks, on the disk and in the page cache."""
    return max(-(-size // BLOCK), 1) * BLOCK


class Maker:
    def __init__(self, request: dict[str, Any], seed: bytes) -> None:
        self.request, self.seed, self.numbers = request, seed, iter(request["numbers"])
        self.room, self.sum = request["room"], 0
        self.failure: dict[str, object] = {}
        self.lock = threading.Lock()

    def run(self) -> dict[str, object]:
        threads = [threading.Thread(target=self._work) for _ in os.sched_getaffinity(0)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        size = self.request["room"] - self.room
        return {"sum": self.sum, "size": size, "passed": self.room < 0, **self.failure}

    def _work(self) -> None:
        for number in self.numbers:
            try:
                self._make(number)
            except Exception as error:
                self.failure = self.failure or {"error": str(error)}
            if self.failure or self.room < 0:
                return

    def _make(self, number: int) -> None:
        if stored := self.request["stored"]:
            with open(f"{stored}/{number}", "rb") as file:
                self._keep(number, file)
            return
        argv = [*self.request["argv"], "fragment", str(number)]
        with subprocess.Popen(argv, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as generator:
            assert generator.stdin
            assert generator.stdout
            with suppress(BrokenPipeError), generator.stdin:
                generator.stdin.write(self.seed)
            self._keep(number, generator.stdout)
            if self.room < 0:
                generator.kill()
            elif status := generator.wait():
                self.failure = self.failure or {"status": status, "number": number}

    def _keep(self, number: int, source: IO[bytes]) -> None:
        digest = hashlib.sha256(b"%d\n" % number)
        with open(f"{self.request['folder']}/{number}", "xb") as file:
            while chunk := source.read(1 << 16):
                with self.lock:
                    self.room -= len(chunk)
                if self.room < 0:
                    return
                digest.update(chunk)
                file.write(chunk)
            size = file.tell()
            file.flush()
            os.fdatasync(file.fileno())  # Otherwise the kernel would write it out during a timed run.
        with self.lock:
            self.room -= footprint(size) - size
            self.sum += int(digest.hexdigest(), 16)


if __name__ == "__main__":
    with open(sys.argv[1]) as given:
        print(json.dumps(Maker(json.load(given), sys.stdin.buffer.read()).run()))
