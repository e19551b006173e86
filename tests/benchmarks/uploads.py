"""The memory that nine uploads of 49 MB take when they are sent at once. See docs/reference/speed.md."""

import argparse
import io
import json
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.portal import pss_mb, say
from tests.support.paths import CHECKOUT
from tests.support.portal import RunningPortal
from tests.support.uploads import send

COUNT, MEGABYTES = 9, 49
PACKAGE = CHECKOUT / "portal/problems/hailstones"
# Through a small process of its own, since a child's peak starts from its parent's.
PEAK_KB = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def archive(seed, files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as target:
        for name, content in files.items():
            target.writestr(name, content)
        target.writestr("table.bin", random.Random(seed).randbytes(MEGABYTES * 2**20))
    return packed.getvalue()


def entry(seed):
    return archive(seed, {"Makefile": "solve: solve.c\n", "solve.c": "int main(void) {}\n"})


def package(seed):
    paths = [path for path in PACKAGE.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return archive(seed, {str(path.relative_to(PACKAGE)): path.read_bytes() for path in paths})


def growth_mb(portal, route, field, make, role="participant"):
    """The most that the portal's processes together hold, over what they held just before."""
    texts = [("title", None, b"T"), ("abstract", None, b"A")] if field == "code" else []
    forms = [[*texts, (field, "upload.zip", make(f"{route} {number}"))] for number in range(COUNT)]
    token, start = portal.demo[role]["token"], time.monotonic()
    peak = before = pss_mb(portal)
    with ThreadPoolExecutor(COUNT) as pool:
        sent = [pool.submit(send, portal, "POST", f"/api/v1/{route}", form, token=token) for form in forms]
        while not all(each.done() for each in sent):
            peak = max(peak, pss_mb(portal))
            time.sleep(0.02)
    assert [each.result()[0] for each in sent] == [200] * COUNT, [each.result() for each in sent]
    say(f"{route}: from {before:.0f} to {peak:.0f} MB, in {time.monotonic() - start:.1f} s")
    return peak - before


def client_mb(portal, content):
    (path := portal.folder / "entry.zip").write_bytes(content)
    login = {"GRIDCHALLENGE_URL": portal.url, "GRIDCHALLENGE_TOKEN": portal.demo["participant"]["token"]}
    argv = [sys.executable, "-c", PEAK_KB, *portal.command, "submit", str(path)]
    return int(subprocess.check_output(argv, env=portal.env | login, cwd=portal.folder)) / 1024


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    kinds = {
        "entries": ("submissions", "file", entry),
        "free_routine": ("me/free-entry", "code", entry),
        "packages": ("problems", "file", package, "organiser"),
    }
    figures = {}
    for name, kind in kinds.items():  # Each on a new portal, which holds no memory that another has freed.
        with (
            tempfile.TemporaryDirectory() as folder,
            RunningPortal(Path(folder), "demo", "--sites", "0") as portal,
        ):
            time.sleep(5)  # The worker is still starting.
            figures[f"{name}_mb"] = growth_mb(portal, *kind)
            if name == "entries":
                figures["client_mb"] = client_mb(portal, entry("client"))
    figures["memory_vs_uploads"] = figures["entries_mb"] / (COUNT * MEGABYTES)
    print(json.dumps({name: round(figure, 2) for name, figure in figures.items()}))


if __name__ == "__main__":
    main()
