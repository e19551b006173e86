import io
import re

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from portal.contest.formats.problems.packages import bundled

PROBLEM = "gravity"
PACKAGE = bundled()[PROBLEM]
INPUTS = PACKAGE.manifest.inputs


def potentials(given, precision=np.float64):
    stars = np.loadtxt(io.BytesIO(given), skiprows=1, ndmin=2).astype(precision)
    assert len(stars) == int(given.split()[0])
    sums = []
    for first in range(0, len(stars), 512):
        distances = cdist(stars[first : first + 512, :3], stars[:, :3])
        np.fill_diagonal(distances[:, first:], np.inf)
        sums.extend((stars[:, 3] / distances).sum(axis=1))
    return b"".join(b"%.17g\n" % value for value in sums)


@pytest.mark.parametrize("kind", [*INPUTS.gate, INPUTS.sample, INPUTS.ranked])
@pytest.mark.slow
def test_every_program_agrees_with_scipy(programs, kind):
    given = programs.generate(kind, "a seed")
    answer, outputs = potentials(given), programs.outputs(given)
    verdicts = {path: programs.check(given, answer, output) for path, output in outputs.items()}
    assert verdicts == dict.fromkeys(outputs, 0)
    # The answer's own error must use up next to none of the tolerance.
    np.testing.assert_allclose(
        np.array(outputs["reference.c"].split(), float), np.array(answer.split(), float), 1e-11
    )


def test_single_precision_fails_the_distant_gate(programs):
    given = programs.generate("distant", "1")
    assert programs.check(given, potentials(given), potentials(given, np.float32)) == 42


def test_the_published_examples_are_right(programs):
    statement = [block.encode() for block in re.findall(r"```\n(.*?)```", PACKAGE.statement, re.DOTALL)]
    for given, output in (statement, (PACKAGE.files["kit/sample.txt"], PACKAGE.files["kit/sample.answer"])):
        assert programs.check(given, potentials(given), output) == 0


def test_inputs_follow_the_seed(programs):
    first, again, other = (programs.generate("sample", seed) for seed in ("é", "é\n", "2"))
    assert first == again != other


@pytest.mark.parametrize("output", [b"1000 2", b"1000.0009\r\n1.9999981\r\n", b" 0.1D+04  +.2E1"])
def test_the_checker_accepts_what_is_within_the_tolerance(programs, output):
    assert programs.check(b"", b"1000\n2\n", output) == 0


@pytest.mark.parametrize(
    "output",
    [
        b"1000.0011 2",
        b"1000 1.9999979",
        b"2 1000",
        b"1000",
        b"1000 2 2",
        b"",
        b"nan nan",
        b"inf 2",
        b"\xff \0",
    ],
)
def test_the_checker_refuses_anything_else(programs, output):
    assert programs.check(b"", b"1000\n2\n", output) == 42
