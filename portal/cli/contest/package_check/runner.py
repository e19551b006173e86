"""Stage a job in a folder and start the runner on it, as the portal and a site's scheduler do."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from portal.cli import cleanup
from portal.cli.contest.package_check import machine
from portal.cli.contest.package_check.fitting import Fit
from portal.contest.formats.entries.entry import Entry
from portal.contest.formats.local_check.building import unpack
from portal.contest.formats.problems.packages import Package
from portal.server.errors import CommandError
from testbed.connection import zipapps
from testbed.formats.job_results import Failure, Progress, Report
from testbed.formats.job_specs import EntrySpec, JudgeSpec, MultiSitePlan
from testbed.onsite.runner.host import files
from testbed.onsite.runner.job import GO, READY

POLL_SECONDS = 0.05
GATHER_SECONDS = 3600  # The stand-ins for sites wait for each other's builds.


class LocalRunner:
    def __init__(self, work: Path, package: Package, fit: Fit) -> None:
        self.work, self.package, self.fit = work, package, fit
        (work / "runner.pyz").write_bytes(zipapps.build("runner"))
        self.command = [sys.executable, "-I", str(work / "runner.pyz")]
        self.sandbox, self.extra_paths = False, list[str]()
        self.progress = Progress()  # How far the latest job got.

    def use_sandbox(self) -> str:
        """Use the sandbox from now on, or return why it doesn't work here."""
        folders = machine.software_folders()
        tried = subprocess.run([*self.command, "sandbox-check", *folders], cwd=self.work, capture_output=True)
        if tried.returncode:
            return str(json.loads(tried.stdout)["message"]) if tried.stdout else _last_line(tried.stderr)
        self.sandbox, self.extra_paths = True, folders
        return ""

    def run(
        self, entries: Mapping[str, Entry], rounds: int, on_progress: Callable[[Progress], None]
    ) -> Report | Failure:
        """Judge `entries`, by their labels. With none, validate the problem."""
        spec = JudgeSpec(
            problem=self.fit.problem,
            problem_hash=self.package.digest,
            entries=[EntrySpec(label=label) for label in entries],
            seeds=[secrets.token_hex(16) for _ in range(rounds)],
            gate_seed=secrets.token_hex(16),
            gives_feedback=True,
        )
        secret = secrets.token_hex(32)
        # As on the portal, validation needs only one node of one site.
        sites, nodes = self.fit.peers if entries else (1, 1)
        folders = []
        for site in range(sites):
            if sites > 1:
                spec.spanning = MultiSitePlan(
                    site=f"site-{site + 1}",
                    leads=site == 0,
                    nodes=nodes,
                    minimum=None,
                    wait_seconds=GATHER_SECONDS,
                    secret=secret,
                    loopback=True,
                )
            folders.append(self._stage(spec, entries))
        return spec.read_result(self._follow(folders, nodes, on_progress))

    def _stage(self, spec: JudgeSpec, entries: Mapping[str, Entry]) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=self.work))
        for name, content in self.package.files.items():
            path = folder / "problem" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        for label, entry in entries.items():
            unpack(entry, folder / "entries" / label)
        settings = {
            "version": 1,
            "cache_dir": str(self.work / "cache"),
            "sandbox": self.sandbox,
            "extra_paths": self.extra_paths,
            "tolerates_load": True,
            "is_trial": True,
        }
        (folder / "job.json").write_text(json.dumps(spec.stored() | settings))
        return folder

    def _follow(self, folders: Sequence[Path], nodes: int, on_progress: Callable[[Progress], None]) -> object:
        """The first folder's job leads. Before the barrier, any other can end the run with a fault."""
        self.progress, log = Progress(), self.work / "runner.log"
        with contextlib.ExitStack() as stack:
            output = stack.enter_context(log.open("wb"))
            runners = {
                (folder, node): stack.enter_context(
                    cleanup.child(
                        [*self.command, "run", str(folder)],
                        env=_environment(node, nodes),
                        stdin=subprocess.DEVNULL,
                        stdout=output,
                        stderr=output,
                    )
                )
                for folder in folders
                for node in range(nodes)
            }
            while True:
                is_started = len(folders) == 1 or _start_when_ready(folders)
                watched = [(folders[0], 0)] if is_started else runners
                ended = [place for place in watched if runners[place].poll() is not None]
                with contextlib.suppress(FileNotFoundError):
                    progress = Progress.model_validate_json((folders[0] / "progress.json").read_bytes())
                    if progress != self.progress:
                        self.progress = progress
                        on_progress(progress)
                if ended:
                    break
                time.sleep(POLL_SECONDS)
            result = ended[0][0] / "result.json"
            if not result.exists():
                raise CommandError(f"The runner ended with no result: {_last_line(log.read_bytes())}")
            return json.loads(result.read_bytes())


def _start_when_ready(folders: Sequence[Path]) -> bool:
    """Do the portal's part of the barrier, and return whether the sites have passed it."""
    if (folders[-1] / GO).exists():
        return True
    try:
        members = [member for folder in folders for member in json.loads((folder / READY).read_bytes())]
    except (FileNotFoundError, ValueError):  # It is not written yet, or only in part.
        return False
    for folder in folders:
        files.write_json(folder / GO, {"members": members})
    return True


def _environment(node: int, nodes: int) -> dict[str, str]:
    """The shell's own GRIDCHALLENGE_ variables are for a portal or a site."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GRIDCHALLENGE_")}
    return kept | {"GRIDCHALLENGE_NODE_INDEX": str(node), "GRIDCHALLENGE_NODE_COUNT": str(nodes)}


def _last_line(printed: bytes) -> str:
    return printed.decode(errors="replace").strip().rpartition("\n")[2] or "It printed nothing."
