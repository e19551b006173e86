"""Sample a program's call stacks with perf.

The sandbox refuses perf_event_open, so `perf record` runs around it, and reads no file that the program
names. `perf script` does read those, for their symbols, and so it runs inside a sandbox like the program's.
"""

from __future__ import annotations

import copy
import dataclasses
import re
import shutil
import subprocess
from collections import Counter
from typing import Any

from ..building.builder import BUILD_MEMORY, Program
from ..distributed.launcher import Launcher
from ..host.contents import OnDisk
from ..job import KB, MB, Limits
from ..sandbox.executor import GRACE_SECONDS, describe

FLAGS = (
    *("-g", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"),  # Frame pointers give the stacks.
    "-fstack-protector-all",  # Otherwise GCC gives a function that needs no stack no frame, and no caller.
    *("-fno-inline-functions", "-fno-inline-functions-called-once"),  # Or most programs would be all main.
)
MAX_PER_SECOND, MAX_SAMPLES = 997, 300_000  # A prime keeps the samples out of step with timers.
MAX_STACKS, MAX_DEPTH, MAX_NAME, MAX_CHARACTERS = 1000, 64, 200, 256 * KB
MAX_DISTINCT, MAX_LINE = 20_000, 64 * KB
MAX_RECORDED = 512 * MB  # Above the deepest stacks of MAX_SAMPLES, and an input that bubblewrap copies.
RARE = ("[rare stacks]",)
READING_LIMITS = Limits(60, BUILD_MEMORY, MB, 16 * MB, 16)
EXECUTED = re.compile(rb"\s*(\d+) +PERF_RECORD_COMM exec: (.*):\d+/\d+")
SAMPLE = re.compile(rb" *(\d+) *")
STARTERS = (b"mpiexec", b"mpiexec.hydra", b"hydra_pmi_proxy", b"prterun")


class Profiler:
    def __init__(self, launcher: Launcher, seconds: float) -> None:
        """`seconds` is the run's time limit. Afterwards, `launcher` is the one to start the run with."""
        self.executor, self.launcher = launcher.executor, launcher
        self.samples = self.executor.work / "perf.data"
        self.perf = shutil.which("perf") or ""
        rate = min(max(int(MAX_SAMPLES / (seconds * len(self.executor.cpus))), 1), MAX_PER_SECOND)
        # The sandbox's HOME is /tmp, where perf would look for its settings. A build id is read from a file.
        record = ["env", "PERF_CONFIG=/dev/null", self.perf, "record", "--no-buildid", "--no-buildid-cache"]
        # perf also records each mapping and each new process, so a program could have it fill the disk.
        record = ["sh", "-c", f'ulimit -S -f {MAX_RECORDED // 512}; exec "$@"', "sh", *record]
        record += ["--quiet", "-e", "cpu-clock:u", "-F", str(rate), "-o", str(self.samples)]
        record += ["-g", "--user-callchains", "--"]  # An ordinary account may be refused the kernel's stacks.
        self.why_unable = self._why_unable(record)
        if not self.why_unable:
            wrapped = copy.copy(self.executor)
            wrapped.wrapper = record
            self.launcher = dataclasses.replace(launcher, executor=wrapped)

    def report(self, program: Program) -> dict[str, Any]:
        if self.why_unable:
            return {"note": self.why_unable}
        stacks = Stacks()
        argv = [self.perf, "script", "--force", "--show-task-events", "--no-inline", "-F", "pid,ip,sym,dso"]
        outcome = self.executor.run(
            [*argv, "-i", self.executor.input_path("perf.data")],
            program.folder,
            READING_LIMITS,
            inputs={"perf.data": OnDisk(self.samples)},
            stdout=stacks.write,
        )
        if not outcome.succeeded:
            return {"note": f"The samples can't be read: perf {describe(outcome, READING_LIMITS)}."}
        if found := stacks.commonest():
            return {"stacks": found}
        return {"note": "The program used too little CPU time to be sampled. Give it a larger input."}

    def _why_unable(self, record: list[str]) -> str:
        if self.executor.isolation.is_setuid:
            return "perf can't follow a program into this site's sandbox, Apptainer. Try another site."
        if not self.perf:
            return "This site has no perf. Try another site, or ask the organiser."
        trial = subprocess.run([*record, "true"], capture_output=True, timeout=GRACE_SECONDS, check=False)
        self.samples.unlink(missing_ok=True)
        if trial.returncode:
            return (
                "This site's perf can't sample programs. It must be of version 5.3 or later "
                "and suit the kernel, and kernel.perf_event_paranoid must be 2 or lower."
            )
        return ""


class Stacks:
    """Counts the stacks that `perf script` prints, in bounded memory. The program chose all their names."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[str, ...]] = Counter()
        self.rest = b""
        self.executions = 0
        self.others: set[bytes] = set()  # The processes that aren't the program's.
        self.frames: list[str] | None = None  # Of the program's sample that is being read, callees first.

    def write(self, chunk: bytes) -> None:
        *lines, rest = (self.rest + chunk).split(b"\n")
        self.rest = rest[:MAX_LINE]
        for line in lines:
            if line.startswith(b"\t"):
                if self.frames is not None and len(self.frames) < 4 * MAX_DEPTH:
                    self._add_frame(self.frames, line)
                continue
            self._end_sample()
            if executed := EXECUTED.fullmatch(line):
                self.executions += 1
                if self.executions <= 2 or executed[2] in STARTERS:  # bubblewrap and the clock come first.
                    self.others.add(executed[1])
            elif (sample := SAMPLE.fullmatch(line)) and self.executions > 2 and sample[1] not in self.others:
                self.frames = []

    def commonest(self) -> list[dict[str, Any]]:
        """As many stacks as a report may hold. The samples of the others are kept as one."""
        self._end_sample()
        kept: Counter[tuple[str, ...]] = Counter()
        room = MAX_CHARACTERS
        for stack, samples in self.counts.most_common():
            room -= sum(map(len, stack))
            kept[stack if room >= 0 and len(kept) < MAX_STACKS - 1 else RARE] += samples
        return [{"frames": list(stack), "samples": samples} for stack, samples in kept.items()]

    def _add_frame(self, frames: list[str], line: bytes) -> None:
        symbol, _, file = line.strip().partition(b" ")[2].removesuffix(b")").rpartition(b" (")
        if symbol == b"[unknown]":
            if file == b"[unknown]" and frames:  # Code without frame pointers leaves callers that are noise.
                return
            symbol = b"[%s]" % file.rpartition(b"/")[2].strip(b"[]")
        text = symbol[: 4 * MAX_NAME].decode(errors="replace")[:MAX_NAME]
        name = text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
        if name and frames[-1:] != [name]:  # Recursion is shown as one call.
            frames.append(name)

    def _end_sample(self) -> None:
        if self.frames:
            frames = self.frames[: self.frames.index("main") + 1] if "main" in self.frames else self.frames
            stack = tuple(reversed(frames[:MAX_DEPTH]))
            self.counts[stack if stack in self.counts or len(self.counts) < MAX_DISTINCT else RARE] += 1
        self.frames = None
