"""How far the sandboxed clock is from the truth, beside hyperfine on the same program.

The program lasts 200 ms and reports how long it really took, and a timer's error is the difference.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from testbed.onsite.runner.building.builder import Builder
from testbed.onsite.runner.job import MB, Limits
from testbed.onsite.runner.sandbox import toolchain
from testbed.onsite.runner.sandbox.executor import Executor

GOAL = 2
LIMITS = Limits(seconds=10, memory=1024 * MB, output=MB, scratch=256 * MB, processes=128)
SOURCE = """#include <stdio.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(void) {
    double start = now(), elapsed;
    while ((elapsed = now() - start) < 0.2)
        continue;
    return printf("%.9f\\n", elapsed) < 0;
}
"""


def clock_error(executor, program):
    outcome = executor.run(program.argv, program.folder, LIMITS)
    assert outcome.succeeded, outcome
    return outcome.seconds - float(outcome.output)


def hyperfine_error(executor, program):
    report = executor.work / "hyperfine.json"
    command = ["hyperfine", "-N", "--runs=1", "--show-output", f"--export-json={report}", "./solve"]
    done = subprocess.run(command, cwd=program.folder, capture_output=True, text=True, check=True, timeout=60)
    (own,) = (line for line in done.stdout.splitlines() if line[:1].isdigit())
    return json.loads(report.read_text())["results"][0]["times"][0] - float(own)


def measure(rounds):
    errors = {clock_error: [], hyperfine_error: []}
    order = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "source").mkdir()
        (work / "source/spin.c").write_text(SOURCE)
        executor = Executor(work, sandbox=True, extra_paths=[sys.prefix], private=[])
        build = Builder(executor, {}, 60, LIMITS.memory).entry(work / "source", work / "built")
        assert build.program, build
        for _ in range(rounds):
            for timer in order.sample(list(errors), 2):
                errors[timer].append(abs(timer(executor, build.program)))
    clock, hyperfine = map(statistics.median, errors.values())
    return {
        "rounds": rounds,
        "clock_error_ms": round(clock * 1000, 3),
        "hyperfine_error_ms": round(hyperfine * 1000, 3),
        "error_vs_hyperfine": round(clock / hyperfine, 3),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    rounds = parser.parse_args().rounds
    if not shutil.which("hyperfine"):
        sys.exit("This benchmark needs hyperfine.")
    for name in toolchain.LIBRARY_PATHS:  # The sandbox would have to show their folders.
        os.environ.pop(name, None)
    print(f"Median errors over {rounds} shuffled rounds. The goal is a ratio of at most {GOAL}.")
    print(json.dumps(measure(rounds)))


if __name__ == "__main__":
    main()
