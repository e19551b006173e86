"""A problem with formulas, an image, cases, a score and a harness, for tests of its pages."""

import io

from portal.contest.formats.problems import packages
from portal.contest.models import storage

MANIFEST = """format = 1
name = "objects"
title = "Products"
[programs]
generator = "generate.py"
checker = "check.py"
reference = "reference.c"
[shape]
cpus = 1
[score]
unit = "GFLOP/s"
clock = "harness"
[harness]
hand_in = ["kernel.c"]
[environment]
OMP_PROC_BIND = "<close>"
[[case]]
name = "small"
input = "n64"
work = 0.000524288
[[case]]
name = "large"
cpus = 2
seconds = 30
memory_mb = 2048
work = 2.5
weight = 3
"""
STATEMENT = r"""Multiply two $n \times n$ matrices. The prizes are $5 and $6.

$$\begin{aligned} c_{ij} &= \sum_{k=1}^{n} a_{ik} b_{kj} \\ \|C\| &\le \sqrt{\frac{n^2}{2}} \end{aligned}$$

![Two blocks](figures/two%20blocks.svg)
"""
SVG = b"""<svg xmlns="http://www.w3.org/2000/svg" width="240" height="80">
<rect width="80" height="80" style="fill: teal"/><rect x="120" width="80" height="80" fill="orange"/>
<script>document.documentElement.setAttribute("data-ran", "yes")</script></svg>"""
FILES = {
    "problem.toml": MANIFEST.encode(),
    "statement.md": STATEMENT.encode(),
    "figures/two blocks.svg": SVG,
    "figures/unused.svg": SVG,
    "generate.py": b"print(1)\n",
    "check.py": b"pass\n",
    "reference.c": b"int kernel(void) { return 1; }\n",
    "harness/Makefile": b"solve: kernel.c\n",
}


def install(problem, files=FILES):
    """Make this the problem's package, as if it had been stored long ago."""
    package = packages.read_package(io.BytesIO(packages.zip_files(files)))
    problem.package_file = storage.store(package.to_zip())
    problem.save()


def enter(contest, person, source, **seconds):
    """An entry with a time in each case, or the verdict with which it failed that case."""
    entry = contest.send(person, source, "kernel.c")
    entry.report["rounds"] = [
        {"round": 1, "case": case, "seconds": 1.0, "verdict": time}
        if isinstance(time, str)
        else {"round": 1, "case": case, "seconds": time, "verdict": "accepted"}
        for case, time in seconds.items()
    ]
    entry.verdict = next((time for time in seconds.values() if isinstance(time, str)), "accepted")
    entry.seconds = entry.scoring.seconds(entry.rounds) if entry.verdict == "accepted" else None
    entry.save()
    return entry
