import functools
import re
import socket
import statistics
import subprocess

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from scipy import ndimage

from portal.contest.formats.problems.packages import bundled
from testbed.onsite.runner.judging import dealing

PROBLEM = "objects-grid"
PACKAGE = bundled()[PROBLEM]
INPUTS = PACKAGE.manifest.inputs
SOLVERS = ["reference.c", "kit/start.c", *(f"samples/{name}" for name in PACKAGE.samples())]
PLANTED = "side-4500"
BLOCK_WIDTH, BLOCK_HEIGHT = 488, 250


def ask(programs, kind, *question, seed="1"):
    command = [*programs.command("generate.c"), kind, *map(str, question)]
    return subprocess.run(command, input=seed.encode(), capture_output=True, check=True).stdout


@functools.cache
def generated(programs, kind, seed="1"):
    count = int(ask(programs, kind, "count", seed=seed))
    tiles = [ask(programs, kind, "fragment", number, seed=seed) for number in range(count)]
    return tiles, int(ask(programs, kind, "answer", seed=seed))


def pixels_of(tile):
    """Follows the statement, and is strict about it."""
    header, body = tile.split(b"\n", 1)
    _, _, width, height = map(int, header.split())
    codes = np.frombuffer(body, np.uint8)
    ends = np.cumsum(codes, dtype=int)[codes < 255]
    lengths, order = np.diff(ends, prepend=0), np.arange(len(ends))
    row = (ends - lengths) // width
    place = order - np.searchsorted(row, row)
    assert ((lengths > 0) | (place == 0)).all()
    assert (ends <= (row + 1) * width).all()
    return np.repeat(place % 2 == 1, lengths).reshape(height, width)


def whole(tiles):
    columns = int(tiles[0].split()[0])
    return np.block([list(map(pixels_of, tiles[at : at + columns])) for at in range(0, len(tiles), columns)])


def tiles_of(pixels, across, down):
    def coded(row):
        lengths = np.diff(np.flatnonzero(np.diff(row, prepend=False)), prepend=0, append=len(row))
        return b"".join(b"\xff" * (length // 255) + bytes([length % 255]) for length in lengths)

    lefts, tops = range(0, pixels.shape[1], across), range(0, pixels.shape[0], down)
    parts = [pixels[top : top + down, left : left + across] for top in tops for left in lefts]
    header = b"%d %d %%d %%d\n" % (len(lefts), len(tops))
    return [header % part.shape[::-1] + b"".join(map(coded, part)) for part in parts]


def count(pixels, structure=None):
    return ndimage.label(pixels, structure)[1]


def solve(programs, path, tiles, folder, ranks=1, deal=None):
    owners, started = dealing.owners(len(tiles), ranks, deal), []
    # A bound socket keeps its port from other tests, and lets in a program that also reuses addresses.
    ports = [socket.socket() for _ in range(ranks)]
    for port in ports:
        port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        port.bind(("127.0.0.1", 0))
    peers = ",".join("{}:{}".format(*port.getsockname()) for port in ports)
    for rank in range(ranks):
        (own := folder / f"{path}-{rank}").mkdir(parents=True)
        (own / "owners").write_text("".join(f"{owner}\n" for owner in owners))
        for number in (number for number, owner in enumerate(owners) if owner == rank):
            (own / str(number)).write_bytes(tiles[number])
        place = {"RANK": str(rank), "SIZE": str(ranks), "PEERS": peers}
        env = {f"GRIDCHALLENGE_{name}": value for name, value in place.items()}
        env |= {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
        started.append(subprocess.Popen([*programs.command(path), own], env=env, stdout=subprocess.PIPE))
    printed = [process.communicate(timeout=300)[0] for process in started]
    for port in ports:
        port.close()
    assert [process.returncode for process in started] == [0] * ranks
    return int(printed[0])


@pytest.mark.parametrize("kind", [*INPUTS.gate, INPUTS.sample])
def test_the_generator_and_every_program_agree_with_scipy(programs, kind, tmp_path):
    tiles, answer = generated(programs, kind)
    assert answer == count(whole(tiles))
    assert {path: solve(programs, path, tiles, tmp_path) for path in SOLVERS} == dict.fromkeys(
        SOLVERS, answer
    )
    assert solve(programs, "samples/tuned.c", tiles, tmp_path / "apart", 3, {"order": "cyclic"}) == answer


@pytest.mark.parametrize("side", [488, 976, 1000, 1464, 2001])
def test_the_planted_answer_is_right_whatever_the_seed_and_the_margin(programs, side):
    for seed in "abc":
        tiles, answer = generated(programs, f"side-{side}", seed)
        assert answer == count(whole(tiles))


@pytest.mark.parametrize(
    ("across", "down", "ranks", "deal"),
    [
        (1, 1, 2, {"order": "cyclic"}),
        (7, 5, 5, {"order": "cyclic", "run": 2}),
        (64, 3, 7, {"weights": [0, 3, 1, 0, 1, 2, 1]}),
        (63, 40, 4, {"pattern": [3, 1, 3]}),
    ],
)
def test_any_tiles_and_any_deal_give_the_same_count(programs, tmp_path, across, down, ranks, deal):
    pixels = np.random.default_rng(across).random((min(9 * down, 50), min(9 * across, 200))) < 0.6
    tiles = tiles_of(pixels, across, down)
    assert {solve(programs, path, tiles, tmp_path) for path in SOLVERS} == {count(pixels)}
    assert solve(programs, "samples/tuned.c", tiles, tmp_path / "apart", ranks, deal) == count(pixels)


def test_the_gates_are_what_the_statement_says(programs):
    tiles = {kind: generated(programs, kind)[0] for kind in INPUTS.gate}
    assert (len(tiles["empty"]), whole(tiles["empty"]).any()) == (1, False)
    assert whole(tiles["full"]).all()
    assert b"\xff\x00" in tiles["full"][0]
    assert generated(programs, "diagonal")[1] == whole(tiles["diagonal"]).sum()
    assert pixels_of(tiles["diagonal"][0]).shape[1] == 4096
    assert generated(programs, "spiral")[1] == 1
    assert sum(count(pixels_of(tile)) for tile in tiles["spiral"]) > 100
    assert pixels_of(tiles["slivers"][-1]).shape == (1, 1)


def test_the_statement_example_and_the_kit_sample_are_right():
    drawn, coded = re.findall(r"```\n(.*?)```", PACKAGE.statement, re.DOTALL)
    pixels = pixels_of(b"1 1 8 3\n" + bytes(map(int, coded.split())))
    assert (pixels.tolist(), count(pixels)) == ([[pixel == "#" for pixel in row] for row in drawn.split()], 3)
    assert count(whole(list(PACKAGE.sample_files().values()))) == int(PACKAGE.files["kit/sample.answer"])


def test_a_tile_and_the_answer_of_a_million_by_a_million_pixels_need_little(programs):
    def within_limits(*question):
        command = ["prlimit", "--as=100000000", "--cpu=60", *programs.command("generate.c"), "side-1000000"]
        return subprocess.run([*command, *question], input=b"1", capture_output=True, check=True).stdout

    assert within_limits("count") == b"60025\n"
    assert pixels_of(within_limits("fragment", "60024")).shape == (576, 576)
    assert pixels_of(within_limits("fragment", "59778")).mean() == pytest.approx(0.48, abs=0.03)
    blocks = (10**6 // BLOCK_WIDTH) * (10**6 // BLOCK_HEIGHT)
    assert int(within_limits("answer")) == pytest.approx(255.6 * blocks, rel=0.001)


@pytest.mark.parametrize(
    "question", ["side-2000001 count", "side-9 count", "side-1e6 count", "x count", "full fragment 4", "full"]
)
def test_the_generator_refuses_what_it_cannot_make(programs, question):
    with pytest.raises(subprocess.CalledProcessError) as raised:
        ask(programs, *question.split())
    assert (raised.value.returncode, raised.value.stdout, b"generate" in raised.value.stderr) == (
        2,
        b"",
        True,
    )


def test_the_plans_come_from_chacha20_keyed_by_the_whole_seed(programs):
    """So the pixels, which are other streams of that key, tell nothing of the seed or of another block."""

    def stream(key, *nonce):
        start = np.array([0, *nonce], "<u4").tobytes()
        return Cipher(ChaCha20(key, start), None).encryptor().update(bytes(32))

    for seed in ("", "0", "00", "é", "f" * 63 + "0", "0" + "f" * 63):
        key = functools.reduce(lambda key, byte: stream(key, 0, byte, 0), seed.encode(), bytes(32))
        assert int(ask(programs, "side-488", "answer", seed=f"{seed}\n")) == 1 + 128 + stream(key, 1, 0, 0)[3]


def test_the_answer_cannot_be_guessed(programs):
    answers = [int(ask(programs, INPUTS.ranked, "answer", seed=str(seed))) for seed in range(40)]
    assert len(set(answers)) == 40
    assert statistics.stdev(answers) > 5000


def local_counts(pixels):
    """How often each pattern of 2 x 2 pixels occurs. The Euler number follows from that."""
    p = np.pad(pixels, 1).view(np.uint8)
    return np.bincount((p[:-1, :-1] + 2 * p[:-1, 1:] + 4 * p[1:, :-1] + 8 * p[1:, 1:]).ravel(), minlength=16)


def test_shortcuts_give_wrong_answers(programs):
    tiles, answer = generated(programs, PLANTED)
    pixels = whole(tiles)
    patterns, apart = local_counts(pixels), sum(count(pixels_of(tile)) for tile in tiles)
    seams = pixels[4095] & pixels[4096], pixels[:, 4095] & pixels[:, 4096]
    shortcuts = {
        "the Euler number": patterns[8] + patterns[9] - patterns[14],
        "top left corners": patterns[8] + patterns[9],
        "joining at corners": count(pixels, np.ones((3, 3))),
        "tiles without their borders": apart,
        "one less for each contact between tiles": apart - sum(map(count, seams)),
        "every second row": count(pixels[::2]),
        "a part, scaled up": 9 * count(pixels[: 6 * BLOCK_HEIGHT, : 3 * BLOCK_WIDTH]),
    }
    assert {name: int(found) for name, found in shortcuts.items() if abs(found - answer) < 10} == {}
    labels = ndimage.label(pixels)[0]
    spans = [
        (down.stop - down.start, across.stop - across.start) for down, across in ndimage.find_objects(labels)
    ]
    assert max(map(max, spans)) > 3000


def test_no_weighted_sum_of_sizes_and_local_patterns_gives_even_one_block_s_count(programs):
    """The weights are fitted to the very blocks that they are tried on."""
    pixels, known, counts = whole(generated(programs, PLANTED)[0]), [], []
    for top in range(0, 4500, BLOCK_HEIGHT):
        for left in range(0, 4500 - BLOCK_WIDTH, BLOCK_WIDTH):
            block = pixels[top : top + BLOCK_HEIGHT, left : left + BLOCK_WIDTH]
            file_size = np.diff(block, prepend=False).sum() + BLOCK_HEIGHT
            known.append([1, file_size, *local_counts(block)])
            counts.append(count(block))
    errors = np.array(known) @ np.linalg.lstsq(known, counts)[0] - counts
    assert errors.std() > 10
