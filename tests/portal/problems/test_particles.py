import io
import os
import subprocess

import numpy as np
import pytest

from portal.contest.formats.problems.packages import bundled
from tests.support.entries.judging import judge
from tests.support.smaller_packages import edited

PROBLEM = "particles"
PACKAGE = bundled()[PROBLEM]


def places(given, precision=np.float64):
    """By the statement's formulas, over all pairs."""
    _, side, steps = map(int, given.split()[:3])
    p, v = np.hsplit(np.loadtxt(io.BytesIO(given), precision, skiprows=1, ndmin=2), 2)
    for _ in range(steps):
        apart = p[:, None] - p
        v = v + 20 * 0.01 * (np.maximum(0, 1 - (apart**2).sum(2, keepdims=True)) * apart).sum(1)
        assert abs(0.01 * v).max() < 1
        p = p + 0.01 * v
        v = np.where((p < 0) | (p > side), -v, v)
        p = np.where(p > side, 2 * side - p, abs(p))
    return b"".join(b"%.12f %.12f\n" % tuple(place) for place in p)


def test_the_public_sample_follows_the_statement(programs):
    given = PACKAGE.files["kit/sample.txt"]
    assert programs.check(given, places(given), PACKAGE.files["kit/sample.answer"]) == 0


@pytest.mark.slow
def test_the_programs_follow_the_statement_on_more_ranks_and_single_precision_fails(programs, tmp_path):
    given = programs.generate("corner", "a seed")
    answer, harness = places(given), programs.folder / "harness"
    assert programs.check(given, answer, places(given, np.float32)) == 42
    (tmp_path / "given").write_bytes(given)
    for path, ranks, threads in (("reference.c", 2, 1), ("samples/plain.c", 1, 2), ("samples/tuned.c", 3, 1)):
        sources = [harness / "main.c", programs.folder / path]
        subprocess.run(
            ["mpicc", "-fopenmp", "-Wall", "-Werror", "-I", harness, *sources], cwd=tmp_path, check=True
        )
        printed = subprocess.check_output(
            ["mpiexec", "-n", str(ranks), "./a.out", "given"],
            cwd=tmp_path,
            env=os.environ | {"OMP_NUM_THREADS": str(threads), "UCX_LOG_FILE": "stderr"},
        )
        assert programs.check(given, answer, printed) == 0, path


@pytest.mark.slow
def test_cmake_builds_the_tuned_sample_and_it_is_right_in_every_shape(tmp_path):
    package = edited(PACKAGE, "generate.py", r"20_000, 100, 100, 100", "200, 10, 10, 20")
    assert judge(package, {"tuned.c": PACKAGE.samples()["tuned.c"]}, tmp_path) == {"tuned.c": "accepted"}
