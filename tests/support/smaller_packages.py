"""Bundled problems with less to do, so that the real runner judges them quickly."""

import io
import re

from portal.contest.formats.problems.packages import read_package, zip_files


def edited(package, path, pattern, replacement):
    content, count = re.subn(pattern.encode(), replacement.encode(), package.files[path])
    assert count, pattern
    return read_package(io.BytesIO(zip_files(package.files | {path: content})))


def with_cases(package, *names, gates=True):
    others = rf'\[\[case\]\]\nname = "(?!({"|".join(names)})")(.+\n)+'
    package = edited(package, "problem.toml", others, "")
    return package if gates else edited(package, "problem.toml", r"gate = .*", "")
