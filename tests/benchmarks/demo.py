"""How long a newcomer waits: for the demo to answer, and for a fast C entry to be ranked on an idle demo."""

import json
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.paths import CHECKOUT
from tests.support.portal import RunningPortal
from tests.support.waiting import until

TUNED = CHECKOUT / "portal/problems/objects/samples/tuned.c"
TRIES = 3
REST_SECONDS = 10


def seconds_to_rank(portal, attempt):
    entry = portal.folder / "entry.c"
    entry.write_bytes(TUNED.read_bytes() + f"// {attempt}\n".encode())  # Identical bytes aren't judged again.
    time.sleep(REST_SECONDS)
    start = time.monotonic()
    assert portal.json("submit", entry, "--wait")["verdict"] == "accepted"
    assert "Demo participant" in [row["team"] for row in portal.json("leaderboard")["rows"]]
    return time.monotonic() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        with RunningPortal(Path(folder), "demo") as portal:
            answered = time.monotonic() - start
            until(lambda: time.sleep(2) or len(portal.json("leaderboard")["rows"]) == 3, 600)
            samples_ranked = time.monotonic() - start
            waits = [seconds_to_rank(portal, attempt) for attempt in range(TRIES)]
    figures = {
        "start_seconds": answered,
        "samples_ranked_seconds": samples_ranked,
        "ranked_seconds": statistics.median(waits),
        "slowest_ranked_seconds": max(waits),
    }
    print(json.dumps({name: round(value, 1) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
