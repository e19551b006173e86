from accounts.core import work
from portal.contest.judging import (
    data_copies,
    first_verdict,
    like_sites,
    pieces,
    preparing,
    rejudging,
    runoffs,
    validating,
)
from portal.contest.models import (
    Agreement,
    DataCopy,
    DataFile,
    Judging,
    Preparation,
    RejudgedEntry,
    Runoff,
    RunoffPiece,
    Validation,
)
from portal.contest.models.practice import PracticeRun
from portal.contest.organising import data_sets
from portal.contest.practice import bookings, jobs

PERIODIC_TASKS = (
    bookings.release_forfeited,
    data_sets.remove_unneeded,
    like_sites.notice_backlogs,
    like_sites.notice_lapses,
)

judge = work.task(Judging, first_verdict.advance)
compare_sites = work.task(Agreement, like_sites.advance)
prepare_inputs = work.task(Preparation, preparing.advance)
rejudge = work.task(RejudgedEntry, rejudging.advance)
run_off = work.task(Runoff, runoffs.advance)
measure_piece = work.task(RunoffPiece, pieces.advance)
validate = work.task(Validation, validating.advance)
advance_practice = work.task(PracticeRun, jobs.advance)
verify_data = work.task(DataFile, data_sets.verify)
place_data = work.task(DataCopy, data_copies.advance)
