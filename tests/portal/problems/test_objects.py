import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from portal.contest.formats.problems.packages import bundled

PROBLEM = "objects"
PACKAGE = bundled()[PROBLEM]
INPUTS = PACKAGE.manifest.inputs


def pixels_of(image):
    _, size, raster = image.split(b"\n", 2)
    width, height = map(int, size.split())
    return np.unpackbits(np.frombuffer(raster, np.uint8).reshape(height, (width + 7) // 8), axis=1)[:, :width]


def image_of(pixels, padding=0):
    height, width = pixels.shape
    padded = np.pad(pixels, ((0, 0), (0, -width % 8)), constant_values=padding)
    return b"P4\n%d %d\n" % (width, height) + np.packbits(padded, axis=1).tobytes()


def count(image):
    return ndimage.label(pixels_of(image))[1]


def assert_all_agree_with_scipy(programs, image):
    outputs = programs.outputs(image)
    assert outputs == dict.fromkeys(outputs, b"%d\n" % count(image))


@pytest.mark.parametrize("kind", [*INPUTS.gate, INPUTS.sample, INPUTS.ranked])
def test_generated_images(programs, kind):
    assert_all_agree_with_scipy(programs, programs.generate(kind, "a seed"))


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    width=st.integers(1, 200) | st.sampled_from([63, 64, 65, 127, 128, 129]),
    height=st.integers(1, 40),
    density=st.sampled_from([0, 0.1, 0.5, 0.6, 0.9, 1]),
    padding=st.integers(0, 1),
    seed=st.integers(0, 1000),
)
def test_random_images(programs, width, height, density, padding, seed):
    pixels = np.random.default_rng(seed).random((height, width)) < density
    assert_all_agree_with_scipy(programs, image_of(pixels, padding))


@pytest.mark.parametrize("width", [1, 2, 61, 62, 63, 64, 65, 126, 127, 128, 7168])
@pytest.mark.parametrize("threads", ["1", "7"])
def test_the_most_runs_that_fit_in_a_row(programs, monkeypatch, width, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    comb = np.zeros((12, width), bool)
    comb[:, ::2] = comb[5] = True
    comb[9] = ~comb[9]
    assert_all_agree_with_scipy(programs, image_of(comb))


def test_the_awkward_images_are_what_they_are_called(programs):
    images = {kind: programs.generate(kind, "1") for kind in INPUTS.gate}
    pixels = {kind: pixels_of(image) for kind, image in images.items()}
    assert not pixels["empty"].any()
    assert pixels["full"].all()
    assert count(images["diagonal"]) == pixels["diagonal"].sum() > 1000
    assert count(images["spiral"]) == 1
    assert 0.45 < pixels["spiral"].mean() < 0.55
    assert count(images["rings"]) > 30
    assert images["padding"] != image_of(pixels["padding"])
    assert pixels["column"].shape[1] == pixels["row"].shape[0] == 1


def test_ranked_images_are_as_the_statement_says(programs):
    pixels = pixels_of(programs.generate("ranked", "1"))
    assert "{} × {} pixels".format(*pixels.shape) in PACKAGE.statement
    assert pixels.mean() == pytest.approx(19 / 32, abs=0.001)


def test_the_statement_example_has_three_objects():
    rows = re.search(r"```\n(.*?)```", PACKAGE.statement, re.DOTALL)[1].split()
    assert ndimage.label([[pixel == "#" for pixel in row] for row in rows])[1] == 3


def test_any_text_is_a_seed(programs):
    seeds = ["", "0", "1", "01", "10", "é", "f" * 63 + "0", "f" * 63 + "1", "0" + "f" * 63]
    assert len({programs.generate("sample", seed) for seed in seeds}) == len(seeds)
    assert programs.generate("sample", "abc") == programs.generate("sample", "abc\n")


def test_the_kit_sample_has_the_right_answer():
    assert int(PACKAGE.files["kit/sample.answer"]) == count(PACKAGE.files["kit/sample.pbm"])


@pytest.mark.parametrize("output", [b"12\n", b"12", b"          12\r\n\n"])
def test_the_checker_ignores_white_space(programs, output):
    assert programs.check(b"", b"12\n", output) == 0


@pytest.mark.parametrize(
    "output", [b"", b"13\n", b"120\n", b"12 12\n", b"1_2", b"\xff\0", b"9" * 5000], ids=range(7)
)
def test_the_checker_refuses_anything_else(programs, output):
    assert programs.check(b"", b"12\n", output) == 42
