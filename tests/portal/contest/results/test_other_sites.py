"""Times from a site that agrees with the board's, in the archive and in `verify`."""

import io

from portal.contest.formats import results_archive
from portal.contest.results import archiving
from portal.contest.rules.visibility import Audience
from tests.support.rush import Rush


def test_verify_names_the_sites_of_a_board_that_has_several(event, organiser):
    def verified():
        archive = archiving.archive(Audience.of(organiser, event))
        (board,) = results_archive.verify(io.BytesIO(archive.content))["boards"]
        return board.get("sites")

    rush = Rush(event, organiser)
    beta, _ = rush.site("beta"), rush.queue(2)
    rush.compare(beta, *[0.2] * 4)
    here, there = rush.release()
    rush.end_job(here)
    assert verified() is None
    rush.end_job(there)
    assert verified() == ["alpha", "beta"]
