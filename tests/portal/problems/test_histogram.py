"""There is no GPU here, so the kernels and the harness run on a stand-in for CUDA: see cuda_on_cpu.h."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from portal.contest.formats.problems.packages import bundled
from tests.support.splitmix import splitmix64

PROBLEM = "histogram"
PACKAGE = bundled()[PROBLEM]
KERNELS = ["reference.cu", "kit/start.cu", "samples/plain.cu", "samples/tuned.cu"]


def counts(given):
    """What the harness should print, with the counts from NumPy."""
    size, skew, seed = map(int, given.split())
    lines = []
    for bits in splitmix64(seed, 5 * (size + 1)).reshape(5, -1):
        values = np.where(bits[1:] >> 56 < skew, bits[0] & 255, bits[1:] & 255).astype(int)
        lines.append(" ".join(map(str, np.bincount(values, minlength=256))) + "\n")
    return "".join(lines).encode()


def test_the_public_sample_agrees_with_numpy():
    assert counts(PACKAGE.files["kit/sample.txt"]) == PACKAGE.files["kit/sample.answer"]


def test_the_checker_wants_every_count(programs):
    answer = PACKAGE.files["kit/sample.answer"]
    outputs = [answer.replace(b"\n", b"\r\n"), b"1" + answer, answer + b"0", b"", b"\xff"]
    assert [programs.check(b"", answer, output) for output in outputs] == [0, 42, 42, 42, 42]


def test_each_case_counts_its_bytes(programs):
    for case in PACKAGE.manifest.cases:
        assert case.work == int(programs.generate(case.input, "a seed").split()[0]) / 1e9


@pytest.mark.slow
def test_every_kernel_agrees_with_numpy_on_the_cpu(programs, tmp_path):
    def build(*arguments, source=None):
        options = ["-std=c++17", "-include", Path(__file__).with_name("cuda_on_cpu.h"), "-I", harness]
        subprocess.run(["g++", *options, *arguments], input=source, cwd=tmp_path, check=True)

    harness = programs.folder / "harness"
    build("-c", "-x", "c++", harness / "main.cu")
    inputs = [programs.generate("one", "a seed"), b"17003 128 1"]  # Over one block's share, and a remainder.
    for path in KERNELS:
        source = re.sub(rb"(\w+)<<<(.*)>>>(.*);", rb"launch(\2, [=] { \1\3; });", PACKAGE.files[path])
        build("main.o", "-x", "c++", "-", source=source)
        for given in inputs:
            (tmp_path / "given").write_bytes(given)
            environment = {"GRIDCHALLENGE_CLOCK": "clock"}
            printed = subprocess.check_output(["./a.out", "given"], cwd=tmp_path, env=environment)
            assert printed == counts(given), path
            assert float((tmp_path / "clock").read_text()) > 0
