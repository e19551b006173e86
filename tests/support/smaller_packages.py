"""Bundled problems with less to do, so that the real runner judges them quickly."""

import io
import re

from portal.contest.formats.problems.packages import bundled, read_package, zip_files
from tests.support.paths import CHECKOUT


def edited(package, path, pattern, replacement):
    content, count = re.subn(pattern.encode(), replacement.encode(), package.files[path])
    assert count, pattern
    return read_package(io.BytesIO(zip_files(package.files | {path: content})))


def with_cases(package, *names, gates=True):
    others = rf'\[\[case\]\]\nname = "(?!({"|".join(names)})")(.+\n)+'
    package = edited(package, "problem.toml", others, "")
    return package if gates else edited(package, "problem.toml", r"gate = .*", "")


def objects_grid(side=4500, *, gates=True):
    """An image of four tiles, unless `side` is under 4,097 or over 8,192."""
    package = edited(bundled()["objects-grid"], "problem.toml", r'ranked = ".*"', f'ranked = "side-{side}"')
    return package if gates else edited(package, "problem.toml", r"gate = .*", "")


def across_two_sites():
    """`objects` on two sites that the organiser chooses, where each rank gets the whole image."""
    package = edited(bundled()["objects"], "problem.toml", r"\[shape\]", "[shape]\nsites = 2")
    package = edited(package, "problem.toml", 'name = "objects"', 'name = "objects-across-sites"')
    files = {path: content for path, content in package.files.items() if not path.startswith("samples/")}
    files["samples/bands.c"] = (CHECKOUT / "tests/inputs/problems/bands.c").read_bytes()
    return read_package(io.BytesIO(zip_files(files)))
