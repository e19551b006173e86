"""The bundled object-counting problem with a smaller ranked image, for tests that are not about its speed.

`COMMAND` is `gridchallenge` with that problem. The fixture `small_problem` gives it to a test's events.
"""

import io
import re
import sys

from portal.contest.formats.problems import packages
from portal.contest.formats.problems.packages import bundled as bundled_at_full_size

COMMAND = (sys.executable, "-m", __spec__.name)


def bundled():
    found = bundled_at_full_size()
    files = dict(found["objects"].files)
    files["generate.c"], count = re.subn(rb"RANKED_SIDE = \d+", b"RANKED_SIDE = 2048", files["generate.c"])
    assert count == 1
    return found | {"objects": packages.read_package(io.BytesIO(packages.zip_files(files)))}


if __name__ == "__main__":
    from portal.cli.main import main

    packages.bundled = bundled
    sys.exit(main())
