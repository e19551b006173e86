"""A data folder made under version 1 of the rules, with one final that was published and one that wasn't.

In both, a team with a median of 1.645 s shared first place, above one with 0.84 s.
"""

import contextlib
import json
import shutil
import sqlite3
import subprocess
import sys

import pytest

from portal.contest.formats import results_archive
from tests.support.paths import INPUTS
from tests.support.portal import environment
from tests.support.releases import sample_folder

MODULE = "tests.portal.contest.results.test_earlier_rules"
SAMPLE = INPUTS / "results/rules-1.zip"
OLD, NEW = [[1, 0.456], [1, 1.645], [2, 0.84]], [[1, 0.456], [2, 0.84], [3, 1.645]]


def look():
    from accounts.models import Event, Person
    from portal.contest.boards import boards
    from portal.contest.results import archiving, publishing
    from portal.contest.rules.visibility import Audience

    organiser = Person.objects.get(is_organiser=True)
    published, unpublished = (Event.objects.get(slug=slug) for slug in ("published", "unpublished"))

    def final(event):
        board = boards.board(event.problems.get(), Audience.of(organiser, event), "final")
        return [[row.rank, row.result.seconds] for row in board.rows]

    found = {"published": final(published), "unpublished": final(unpublished)}
    found["fingerprint"] = archiving.archive(Audience.of(None, published)).fingerprint
    found["platform"] = unpublished.problems.get().platform
    publishing.withdraw(published, organiser)
    return found | {"withdrawn": final(published)}


@pytest.mark.slow
def test_published_results_keep_their_ranks_and_their_archive(tmp_path):
    shutil.unpack_archive(SAMPLE, tmp_path)
    with (tmp_path / "results.zip").open("rb") as file:
        verified = results_archive.verify(file)
    assert [[row["rank"], row["seconds"]] for row in verified["boards"][-1]["rows"]] == OLD

    done = sample_folder.gridchallenge("process", "migrate", "--data", tmp_path / "data")
    assert done.returncode == 0, done.stderr
    code = f"import django, json; django.setup(); from {MODULE} import look; print(json.dumps(look()))"
    env = environment(GRIDCHALLENGE_DATA=str(tmp_path / "data"), DJANGO_SETTINGS_MODULE="portal.settings")
    assert json.loads(subprocess.check_output([sys.executable, "-c", code], env=env)) == {
        "published": OLD,
        "fingerprint": verified["fingerprint"],
        "unpublished": NEW,
        "withdrawn": NEW,
        "platform": {"CPUs": "2 × Some CPU", "C compiler": "gcc 12.2.0"},
    }


def finish():
    from unittest import mock

    from accounts.core import work
    from portal.contest import tasks
    from portal.contest.models import Runoff

    final = Runoff.objects.get()
    with mock.patch.object(work._broker, "send"):
        tasks.measure_piece(final.pieces.get().pk)
        tasks.run_off(final.pk)
    final.refresh_from_db()
    parties = list(final.pieces.values_list("run__jobs__party", flat=True))
    times = sorted(final.entries.values_list("seconds", flat=True))
    return [final.state, final.further_rounds, parties == [final.party], times]


@pytest.mark.slow
def test_a_final_that_was_under_way_in_a_release_finishes_with_its_one_job(tmp_path):
    shutil.unpack_archive(INPUTS / "releases/played/0.1.0.zip", tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "data/portal.sqlite3")) as database, database:
        times = sorted(time for (time,) in database.execute("SELECT seconds FROM contest_runoffentry"))
        # As it was just before the portal read the job's result.
        database.execute("UPDATE contest_runoff SET state = 'running', finished_at = NULL")
        database.execute("UPDATE contest_runoffentry SET verdict = '', seconds = NULL, report = '{}'")
        database.execute("UPDATE contest_boardrules SET published_at = NULL")
    done = sample_folder.gridchallenge("process", "migrate", "--data", tmp_path / "data")
    assert done.returncode == 0, done.stderr
    assert sample_folder.in_portal(tmp_path / "data", "finish", MODULE) == ["done", 0, True, times]
