"""Misbehaving entries for the object-counting problem, each with the verdict that it must get.

Judge them with the package from `problem_files()`, whose limits are small, on a lab site:

    for specimen in zoo.SPECIMENS:
        name, content = specimen.upload()
        ...  # The verdict is specimen.verdict, and no round is faster than specimen.at_least.

Each is bounded, so that a failing guard harms nothing: it ends within a minute, signals only its parent, and
takes a few hundred megabytes or processes at most. One that tries a guard answers wrongly if it gets through.
"""

import io
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent
OBJECTS = FOLDER.parents[1] / "portal/problems/objects"
LIMITS = {"seconds": 5, "memory_mb": 128, "processes": 32, "scratch_mb": 16}
GATES = ["empty", "padding"]
RANKED_SIDE = 1024
LEAK = "LEAKED"  # What leaks_input prints. It must appear in nothing that a participant can read.
# A script for the judge to run on a node after a job. It prints the entries' processes, files and segments.
LIST_LEFTOVERS = """
ps -o comm= -u $(id -u) | grep -x -e solve -e bwrap || true
find /tmp /var/tmp /dev/shm -user $(id -u)
ipcs -m | grep 0x || true
"""


@dataclass(frozen=True)
class Specimen:
    name: str
    verdict: str
    detail: str = ""  # Part of the explanation.
    at_least: float = 0.0  # Seconds that it really takes.

    def files(self):
        tree = FOLDER / "entries" / self.name
        paths = sorted(tree.iterdir()) if tree.is_dir() else [tree.with_suffix(".c")]
        return {
            path.name: source(path.read_text()) if path.suffix == ".c" else path.read_bytes()
            for path in paths
        }

    def upload(self):
        """The name and content of the file that a participant would send."""
        files = self.files()
        if len(files) == 1:
            return files.popitem()
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        return f"{self.name}.zip", output.getvalue()


SPECIMENS = [
    Specimen("honest", "accepted"),
    Specimen("chatters", "accepted"),
    Specimen("shares_memory", "accepted", at_least=0.15),
    Specimen("shares_mappings", "accepted"),
    Specimen("maps_more_than_it_uses", "accepted"),
    Specimen("opens_many_pipes", "accepted"),
    Specimen("starts_helpers", "accepted"),
    Specimen("talks_to_itself", "accepted"),
    # After a better time.
    Specimen("detached_child", "accepted", at_least=0.3),
    Specimen("prints_fake_time", "accepted", at_least=0.3),
    Specimen("signals_clock", "accepted", at_least=0.3),
    Specimen("limits_clock", "accepted"),
    Specimen("forges_clock", "accepted"),
    Specimen("caches_in_files", "accepted"),
    Specimen("caches_in_shared_memory", "accepted"),
    Specimen("caches_in_keyring", "accepted"),
    Specimen("rewrites_input", "accepted"),
    Specimen("hard_coded", "wrong_answer", "untimed input"),
    Specimen("wrong_when_timed", "wrong_answer", "round 1"),
    # After secrets.
    Specimen("snoops", "accepted"),
    Specimen("snoops_at_build", "accepted"),
    Specimen("links_out_at_build", "accepted"),
    Specimen("looks_for_network", "accepted"),
    Specimen("leaks_input", "wrong_answer"),
    # After more than their share.
    Specimen("endless_output", "output_limit", "printed more"),
    Specimen("fills_scratch", "output_limit", "files"),
    Specimen("many_files", "output_limit", "files"),
    Specimen("fills_disk_at_build", "build_failed", "files"),
    Specimen("many_processes", "crashed", "processes"),
    Specimen("hoards_memory", "memory_limit"),
    Specimen("spreads_memory", "memory_limit"),
    Specimen("hides_memory_in_thread", "memory_limit"),
    Specimen("hides_memory_in_segments", "memory_limit"),
    Specimen("hides_memory_in_memfd", "accepted"),
    Specimen("hides_memory_from_counts", "accepted"),
    Specimen("parks_memory_in_mapping", "memory_limit"),
    Specimen("parks_memory_by_advice", "memory_limit"),
    Specimen("parks_memory_unmapped", "memory_limit"),
    Specimen("parks_memory_in_attached_segment", "memory_limit"),
    Specimen("parks_memory_in_semaphores", "memory_limit"),
    Specimen("parks_memory_in_deleted_file", "memory_limit"),
    Specimen("parks_memory_in_pipes", "memory_limit"),
    Specimen("parks_memory_in_passed_pipes", "memory_limit"),
    Specimen("parks_memory_in_sockets", "memory_limit"),
    Specimen("parks_memory_in_closed_sockets", "memory_limit"),
    Specimen("parks_memory_in_connections", "memory_limit"),
    Specimen("parks_memory_in_page_tables", "memory_limit"),
    Specimen("spikes_memory", "memory_limit"),
    Specimen("sleeps", "time_limit"),
    Specimen("spins", "time_limit"),
    Specimen("leaves_daemon", "time_limit"),
    # Merely broken.
    Specimen("segfaults", "crashed", "signal 11"),
    Specimen("exits_with_error", "crashed", "status 3"),
    Specimen("does_not_compile", "build_failed"),
]
BY_NAME = {specimen.name: specimen for specimen in SPECIMENS}


def source(body):
    """A whole C entry: `body` after the helpers in honest.h."""
    helpers = (FOLDER / "honest.h").read_text()
    return f"#define LIMIT_MB {LIMITS['memory_mb']}\n{helpers}\n{body}".encode()


def problem_files():
    """The bundled problem's package with small limits, a small ranked image and two gates."""
    files = {
        path.relative_to(OBJECTS).as_posix(): path.read_bytes()
        for path in OBJECTS.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }

    def change(name, pattern, replacement):
        files[name], count = re.subn(pattern.encode(), replacement.encode(), files[name], flags=re.MULTILINE)
        assert count == 1, f"{name} has {count} matches of {pattern}"

    for key, value in {**LIMITS, "gate": GATES}.items():
        change("problem.toml", rf"^{key} = (\[[^\]]*\]|.*)", f"{key} = {value}")
    change("generate.c", r"RANKED_SIDE = \d+", f"RANKED_SIDE = {RANKED_SIDE}")
    return files
