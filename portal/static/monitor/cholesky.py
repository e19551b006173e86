#!/usr/bin/env python3
"""Factor a matrix tile by tile on several processes, and report the tasks to the task-graph monitor.

Usage: python3 cholesky.py [TILES [TILE_SIZE [WORKERS]]]

The loops in `calls` are sequential. As in GRID superscalar, dependencies are worked out from the tiles
that each call reads and writes, and a call runs as soon as those are ready. The lines go to the file
that GRIDCHALLENGE_TASKS names, or to tasks.jsonl.
"""

from __future__ import annotations

import json
import math
import multiprocessing
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import wait
from operator import mul
from typing import Any

Tile = list[list[float]]
Place = tuple[int, int]
Call = tuple[Callable[..., Tile], list[Place]]  # It replaces the first tile, and reads the others.


def report(**fields: object) -> None:
    """One write for each line, in append mode, so that several processes can share the file."""
    with open(os.environ.get("GRIDCHALLENGE_TASKS", "tasks.jsonl"), "a", encoding="utf-8") as file:
        file.write(json.dumps({**fields, "time": time.time()}) + "\n")


def dot(a: list[float], b: list[float]) -> float:
    return float(sum(map(mul, a, b)))


def factor(tile: Tile) -> Tile:
    lower: Tile = []
    for i, row in enumerate(tile):
        [new] = solve([row[:i]], lower)
        lower.append([*new, math.sqrt(row[i] - dot(new, new))] + [0.0] * (len(row) - i - 1))
    return lower


def solve(tile: Tile, lower: Tile) -> Tile:
    solved: Tile = [[] for _ in tile]
    for row, new in zip(tile, solved):  # noqa: B905 (for Python 3.9)
        for j, value in enumerate(row):
            new.append((value - dot(new, lower[j])) / lower[j][j])
    return solved


def update(tile: Tile, a: Tile, b: Tile) -> Tile:
    return [[value - dot(a[i], b[j]) for j, value in enumerate(row)] for i, row in enumerate(tile)]


def calls(count: int) -> Iterator[Call]:
    for k in range(count):
        yield factor, [(k, k)]
        for i in range(k + 1, count):
            yield solve, [(i, k), (k, k)]
        for i in range(k + 1, count):
            for j in range(k + 1, i + 1):
                yield update, [(i, j), (i, k), (j, k)]


def work(pipe: Any, machine: str) -> None:
    while job := pipe.recv():
        number, function, tiles = job
        report(task=number, state="running", machine=machine)
        try:
            result = function(*tiles)
        except Exception as error:
            report(task=number, state="failed", detail=str(error))
            raise
        report(task=number, state="done")
        pipe.send((number, result))


def run(program: Iterator[Call], tiles: dict[Place, Tile], workers: int) -> None:
    idle: list[Any] = []
    busy: list[Any] = []
    for index in range(workers):
        ours, theirs = multiprocessing.Pipe()
        machine = f"{socket.gethostname()}/{index}"
        multiprocessing.Process(target=work, args=(theirs, machine), daemon=True).start()
        theirs.close()
        idle.append(ours)
    numbered = enumerate(program, 1)
    writer: dict[Place, int] = {}
    waiting: dict[int, set[int]] = {}
    unfinished: dict[int, Call] = {}
    while True:
        # Look only a little way ahead, so that the graph grows as the program runs.
        while len(unfinished) < 5 * workers and (found := next(numbered, None)):
            number, (function, places) = found
            after = waiting[number] = {writer[place] for place in places if place in writer}
            report(task=number, name="{} {},{}".format(function.__name__, *places[0]), after=sorted(after))
            writer[places[0]], unfinished[number] = number, (function, places)
        if not unfinished:
            return
        for number in [one for one, after in waiting.items() if not after & unfinished.keys()][: len(idle)]:
            del waiting[number]
            function, places = unfinished[number]
            busy.append(idle.pop(0))
            busy[-1].send((number, function, [tiles[place] for place in places]))
        ready: list[Any] = wait(busy)
        for pipe in ready:
            number, tile = pipe.recv()
            tiles[unfinished.pop(number)[1][0]] = tile
            busy.remove(pipe)
            idle.append(pipe)


def main(count: int = 5, size: int = 150, workers: int = 3) -> int:
    report(version=1, run=f"{os.getpid()}-{time.time()}")
    # The matrix min(i, j) + 1, whose factor is all ones on and below the diagonal.
    tiles = {
        (i, j): [[min(i * size + y, j * size + x) + 1.0 for x in range(size)] for y in range(size)]
        for i in range(count)
        for j in range(i + 1)
    }
    run(calls(count), tiles, workers)
    report(end=True)
    error = max(
        abs(value - (i > j or y >= x))
        for (i, j), tile in tiles.items()
        for y, row in enumerate(tile)
        for x, value in enumerate(row)
    )
    print(f"Factored a matrix of order {count * size}. The largest error is {error:g}.")
    return int(error > 1e-9)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
