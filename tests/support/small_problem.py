"""The bundled object-counting problems with smaller ranked images, for tests that are not about their speed.

`COMMAND` is `gridchallenge` with those. The fixture `small_problem` gives them to a test's events.
"""

import io
import re
import sys

from portal.contest.formats.problems import packages
from portal.contest.formats.problems.packages import bundled as bundled_at_full_size
from tests.support import smaller_packages

COMMAND = (sys.executable, "-m", __spec__.name)


def bundled():
    found = bundled_at_full_size()
    files = dict(found["objects"].files)
    files["generate.c"], count = re.subn(rb"RANKED_SIDE = \d+", b"RANKED_SIDE = 2048", files["generate.c"])
    assert count == 1
    grid = smaller_packages.objects_grid(4097, gates=False)
    grid = smaller_packages.edited(grid, "problem.toml", r"\[kit\]", "[rounds]\nfinal = 3\n[kit]")
    return found | {
        "objects": packages.read_package(io.BytesIO(packages.zip_files(files))),
        "objects-grid": grid,
    }


if __name__ == "__main__":
    from portal.cli.main import main

    packages.bundled = bundled
    sys.exit(main())
