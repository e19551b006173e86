import numpy as np
import pytest

from portal.contest.formats.problems.packages import bundled
from tests.support.entries.judging import judge
from tests.support.smaller_packages import with_cases
from tests.support.splitmix import splitmix64

PROBLEM = "matmul"
PACKAGE = bundled()[PROBLEM]


def checksums(given, precision=np.float64):
    """What the harness should print, with the products from NumPy."""
    size, seed = map(int, given.split())
    lines = []
    for drawn in (splitmix64(seed, 15 * size**2).view(np.int64) / 2.0**63).reshape(5, -1):
        a, b = drawn[: 2 * size**2].reshape(size, size, 2).astype(precision).transpose(2, 0, 1)
        lines.append(b"%.17g\n" % ((2 + drawn[2 * size**2 :]) * (a @ b).ravel()).sum())
    return b"".join(lines)


def test_the_public_sample_agrees_with_numpy(programs):
    given = PACKAGE.files["kit/sample.txt"]
    assert programs.check(given, checksums(given), PACKAGE.files["kit/sample.answer"]) == 0


def test_single_precision_fails_at_the_largest_size(programs):
    given = programs.generate(PACKAGE.manifest.cases[-1].input, "a seed")
    assert programs.check(given, checksums(given), checksums(given, np.float32)) == 42


def test_each_case_counts_its_operations():
    for case in PACKAGE.manifest.cases:
        assert case.work == pytest.approx(2 * int(case.input[1:]) ** 3 / 1e9)


@pytest.mark.slow
def test_it_validates(tmp_path):
    assert judge(with_cases(PACKAGE, "n63", gates=False), {}, tmp_path) == {}


@pytest.mark.slow
def test_the_samples_are_accepted_and_a_cached_product_is_not(tmp_path):
    cached = b"""#include <string.h>
    void matmul(int n, const double *a, const double *b, double *c) {
        static double kept[257 * 257], calls;
        if (!calls++)
            for (int i = 0; i < n * n; i++)
                for (int k = 0; k < n; k++) kept[i] += a[i / n * n + k] * b[k * n + i % n];
        memcpy(c, kept, n * n * sizeof *c);
    }"""
    verdicts = judge(with_cases(PACKAGE, "n257"), PACKAGE.samples() | {"cached.c": cached}, tmp_path)
    assert verdicts == {"plain.c": "accepted", "tuned.c": "accepted", "cached.c": "wrong_answer"}
