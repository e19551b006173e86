"""How `objects-grid` scales: the second half of `scripts/bench grid`."""

import contextlib
import math
import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from portal.contest.formats.problems.packages import BUNDLED_FOLDER, bundled
from tests.support import smaller_packages
from tests.support.entries.judging import judge
from tests.support.portal import RunningPortal
from tests.support.sites.lab import processes

PACKAGE = bundled()["objects-grid"]
SOURCES = BUNDLED_FOLDER / PACKAGE.name
KIND = PACKAGE.manifest.inputs.ranked
SIDE = int(KIND.removeprefix("side-"))


def speedup(folder):
    """The tuned sample's medians on the demo's board, with one core at each site."""
    with RunningPortal(folder, "demo", "--sites", "2", "--cpus", "1", "--no-samples") as portal:

        def seconds(*sites):
            shape = [f"--site={site}" for site in sites]
            entry = portal.json(
                "submit", SOURCES / "samples/tuned.c", "--problem", PACKAGE.name, *shape, "--wait"
            )
            assert entry["verdict"] == "accepted", entry
            return entry["seconds"]

        one, two = seconds("alpha"), seconds("alpha", "beta")
    return {
        "speedup_two_sites": round(one / two, 2),
        "one_site_seconds": round(one, 3),
        "two_sites_seconds": round(two, 3),
        "pixels_per_core_second": round(SIDE**2 / one, -7),
    }


def _runner_mb():
    """The high-water marks of the runner, of its helpers and of the generator, each counted once."""
    table, family, peaks = processes(), [os.getpid()], {}
    for pid in family:
        family.extend(child for child, (parent, _) in table.items() if parent == pid)
    for pid in family[1:]:
        words = table[pid][1].split("\0")
        if os.path.basename(words[0]).startswith("python"):
            role = next((name for name in ("runner.pyz", "maker.py") if name in table[pid][1]), None)
        else:
            role = "generator" if "fragment" in words else None
        with contextlib.suppress(OSError, IndexError):  # It has ended.
            kilobytes = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
            peaks[role] = max(peaks.get(role, 0), kilobytes / 1024)
    return {role: size for role, size in peaks.items() if role}


def node_memory(folder):
    """The fragments themselves are files, so they are not in these figures."""

    def peak_mb(side):
        package, peaks = smaller_packages.objects_grid(side, gates=False), {}
        (own := folder / str(side)).mkdir()
        with ThreadPoolExecutor(1) as pool:
            verdicts = pool.submit(judge, package, {"tuned.c": package.samples()["tuned.c"]}, own)
            while not verdicts.done():
                peaks |= {role: max(size, peaks.get(role, 0)) for role, size in _runner_mb().items()}
                time.sleep(0.1)
        assert (verdicts.result(), len(peaks)) == ({"tuned.c": "accepted"}, 3), peaks
        return sum(peaks.values())

    small, large = peak_mb(SIDE // 2), peak_mb(math.ceil(SIDE / 2 * math.sqrt(10)))
    return {"node_memory_10x": round(large / small, 2), "node_mb": round(small), "node_mb_10x": round(large)}


def costs(folder):
    """What one core takes to make an image, and what a rank has to send."""
    for source in ("generate.c", "samples/tuned.c"):
        flags = PACKAGE.manifest.build.c
        subprocess.run(["gcc", *flags, SOURCES / source, "-o", folder / Path(source).stem], check=True)

    def generate(*arguments):
        start, command = time.perf_counter(), [folder / "generate", *map(str, arguments)]
        return subprocess.check_output(command, input=b"bench"), time.perf_counter() - start

    def sent_by_rank_1(owners):
        (folder / "owners").write_text("".join(f"{owner}\n" for owner in owners))
        with socket.create_server(("127.0.0.1", 0)) as server:
            place = {"RANK": "1", "SIZE": "2", "PEERS": "{}:{}".format(*server.getsockname())}
            env = {f"GRIDCHALLENGE_{name}": value for name, value in place.items()}
            with subprocess.Popen([folder / "tuned", folder], env=env), server.accept()[0] as link:
                return len(link.makefile("rb").read())

    count, size, seconds = int(generate(KIND, "count")[0]), 0, 0
    for number in range(count):
        tile, spent = generate(KIND, "fragment", number)
        size, seconds = size + (folder / str(number)).write_bytes(tile), seconds + spent
    columns = math.isqrt(count)
    halves = sent_by_rank_1(number * 2 // count for number in range(count))
    stripes = sent_by_rank_1(number % columns * 2 // columns for number in range(count))
    return {
        "generated_pixels_per_core_second": round(SIDE**2 / seconds, -7),
        "disk_bytes_per_pixel": round(size / SIDE**2, 4),
        "border_bytes_below_a_tile": halves // columns,
        "border_bytes_beside_a_tile": stripes // columns,
        "terapixel_tile_seconds": round(generate("side-1000000", "fragment", 30_000)[1], 3),
        "terapixel_answer_seconds": round(generate("side-1000000", "answer")[1], 2),
    }
