"""Give each node its own fragments of an input. It makes them itself, and only hashes leave it.

They lie in the node's private work folder, and in the page cache while a run reads them. An input's hash is
made from the sum of its fragments' hashes, so it is the same however they are dealt.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
import pkgutil
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..distributed import worker
from ..distributed.barrier import Peers
from ..faults import ProblemFault, SiteFault
from ..host import contents, files, page_cache
from ..host.contents import Content, OnDisk
from ..job import MB, Job, Limits, Problem
from ..sandbox.executor import Executor
from . import dealing
from .inputs import Generator, Input, failure_of

UNLIKE_NODES = "The generator made different inputs from one seed on two nodes."
MEMORY_PER_CPU, PROCESSES_PER_CPU = 2048 * MB, 128  # As for one generator.
FILES_PER_CPU = 8  # The maker's pipes to one generator, and its fragment.
PACE_SECONDS, PACE_REPEATS = 0.1, 8  # A fragment that is quickly made is timed several times over.
REPEAT = 'read -r seed; for _ in $0; do printf "%s\\n" "$seed" | "$@" >/dev/null || exit; done'


class Overdealt(Exception):
    """A node was dealt more than it may hold. The message completes "the program ..."."""


@dataclass(frozen=True)
class Share:
    """The fragments that this node has made."""

    content: OnDisk
    sum: int  # Of their hashes.
    is_over: bool  # Whether they passed the limit, so that some are missing.


class Dealer:
    def __init__(self, job: Job, problem: Problem, executor: Executor, generator: Generator | None) -> None:
        self.job, self.problem, self.executor, self.generator = job, problem, executor, generator
        self.share: Share | None = None  # A node holds one at a time.
        self.held: object = None  # What that is a share of.
        self.common = ""
        self.repeats = 0

    def deal(self, given: Input, deal: Mapping[str, Any], peers: Peers | None) -> Input:
        """Every node calls this together, and gets `given` with its own fragments as the content."""
        rank, size = (peers.rank, len(peers.members)) if peers else (0, 1)
        if why := dealing.why_invalid(deal, size):
            raise SiteFault(f"The run's deal can't be used. {why}")
        owners = dealing.owners(given.fragments, size, deal)
        listing = listed(owners)
        if self.held != (wanted := (given.kind, given.seed, listing, rank, size)):
            self.make(given, [number for number, owner in enumerate(owners) if owner == rank], listing)
            self.held, self.common = wanted, self._in_common(given) if given.seed and size > 1 else ""
        assert self.share
        own = {"sum": self.share.sum, "is_over": self.share.is_over, "seen": [given.fragments, self.common]}
        if peers and rank:
            peers.links[0].send("share", **own)
            whole = worker.next_request(peers.links[0]).fields
        else:
            whole = _added_up([own, *(peers.replies() if peers else ())])
            if peers:
                peers.broadcast("dealt", **whole)
        if whole["over"] is not None:
            raise Overdealt(
                f"was dealt more fragments than the {self.problem.most_dealt // MB} MB that a node may hold,"
                f" on rank {whole['over']} of {size}"
            )
        return replace(given, content=self.share.content, sha256=whole["sha256"], owners=listing)

    def whole(self, given: Input) -> Input:
        """For the reference, which has every fragment."""
        try:
            return self.deal(given, {}, None) if given.fragments else given
        except Overdealt as error:
            raise ProblemFault(
                f"The input {given.kind!r} is larger than limits.input_mb, and the reference needs all of it."
            ) from error

    def pace(self) -> float:
        """The CPU time of making one fragment PACE_REPEATS times. It is the same in all of a final's jobs."""
        if not self.repeats:
            self.repeats = min(math.ceil(PACE_SECONDS / self._repeat(1)), PACE_REPEATS)
        return self._repeat(self.repeats) * PACE_REPEATS / self.repeats

    def _repeat(self, times: int) -> float:
        generator, seed = self._patient_generator(), self.job.yardstick_seed or self.job.seeds[0]
        argv = ["/bin/sh", "-c", REPEAT, "1 " * times, *generator.program.argv]
        repeating = replace(generator, program=replace(generator.program, argv=argv))
        return max(repeating.run(self.problem.cases[0].kind, seed, len, "fragment", "0").cpu_seconds, 1e-6)

    def _in_common(self, given: Input) -> str:
        """The hash of a fragment that the seed picks, by which nodes are compared."""
        number, digest = int(hashlib.sha256(given.seed.encode()).hexdigest(), 16), hashlib.sha256()
        which = "fragment", str(number % given.fragments)
        self._patient_generator().run(given.kind, given.seed, digest.update, *which)
        return digest.hexdigest()

    def _patient_generator(self) -> Generator:
        assert self.generator
        limits = replace(self.generator.limits, seconds=self.problem.generate_seconds)
        return replace(self.generator, limits=limits)

    def forget(self) -> None:
        if self.share:
            files.remove(self.share.content.path)
        self.share = self.held = None

    def make(self, given: Input, numbers: Sequence[int], owners: bytes) -> Share:
        self.forget()
        folder, limit = Path(tempfile.mkdtemp(dir=self.executor.work)), self.problem.most_dealt
        with (folder / "owners").open("wb") as file:
            file.write(owners)
            contents.flush(file)
        room = min(limit, shutil.disk_usage(folder).free - contents.DISK_RESERVE)
        report: dict[str, Any] = {"sum": 0, "size": 0, "passed": False}
        if numbers:
            report = self._run_maker(given, numbers, folder, room)
        if reason := report.get("error") or (report["passed"] and room < limit and "the disk is too full"):
            raise SiteFault(f"The node's fragments can't be made in {self.executor.work}: {reason}.")
        self.share = Share(OnDisk(folder, stays_mapped=False), report["sum"], report["passed"])
        is_warm = page_cache.fits(report["size"], self.problem.most_memory)
        if not (is_warm or self.share.is_over or self.job.is_trial):
            raise SiteFault("The job has too little memory to keep a node's fragments beside a run.")
        return self.share

    def _run_maker(self, given: Input, numbers: Sequence[int], folder: Path, room: int) -> dict[str, Any]:
        executor, cpus = self.executor, len(self.executor.cpus)
        request = {"numbers": numbers, "folder": executor.isolation.shared_path(folder), "room": room}
        inputs: dict[str, Content] = {"maker.py": pkgutil.get_data(__package__, "fragment_maker.py") or b""}
        if given.seed:
            assert self.generator
            request.update(stored="", argv=[*self.generator.program.argv, given.kind])
            start = self.generator.program.folder
        else:
            request.update(stored=executor.input_path("stored"))
            inputs["stored"], start = given.content, executor.empty_folder()
        inputs["request"] = json.dumps(request).encode()
        # No file may be larger than the scratch space, and a work folder may itself be in memory.
        seconds, most = self.problem.generate_seconds, self.problem.most_dealt + 256 * MB
        limits = Limits(seconds, cpus * MEMORY_PER_CPU + most, MB, most, cpus * PROCESSES_PER_CPU)
        argv = [os.path.realpath(sys.executable), "-IS", *map(executor.input_path, ("maker.py", "request"))]
        shared, seed = {"GRIDCHALLENGE_FRAGMENTS": folder}, f"{given.seed}\n".encode()
        open_files = 1024 + cpus * FILES_PER_CPU
        outcome = executor.run(
            argv, start, limits, inputs=inputs, stdin=seed, shared=shared, open_files=open_files
        )
        if outcome.stopped == "time" and outcome.cpu_seconds < seconds / 2:
            raise SiteFault(
                f"The node's fragments were not made in {seconds:g} s, and the generator spent most of that"
                f" waiting. The disk of {executor.work} may be slow: set TMPDIR in the site's preamble."
            )
        if not outcome.succeeded:
            raise failure_of("generator", given.kind, outcome, limits)
        report: dict[str, Any] = json.loads(outcome.output)
        if "status" in report:
            failed = replace(outcome, status=report["status"])
            raise failure_of("generator", f"{given.kind} fragment {report['number']}", failed, limits)
        return report


def listed(owners: Sequence[int]) -> bytes:
    lines = {rank: f"{rank}\n" for rank in set(owners)}  # A million fragments then share a few strings.
    return "".join(map(lines.__getitem__, owners)).encode()


def _added_up(shares: list[dict[str, Any]]) -> dict[str, Any]:
    if any(share["seen"] != shares[0]["seen"] for share in shares):
        raise ProblemFault(UNLIKE_NODES)
    return {
        "sha256": hashlib.sha256(b"%x" % sum(share["sum"] for share in shares)).hexdigest(),
        "over": next((rank for rank, share in enumerate(shares) if share["is_over"]), None),
    }
