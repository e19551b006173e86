from accounts.core import work
from portal.contest.judging import data_copies, first_verdict, pieces, rejudging, runoffs, validating
from portal.contest.models import DataCopy, DataFile, Judging, RejudgedEntry, Runoff, RunoffPiece, Validation
from portal.contest.models.practice import PracticeRun
from portal.contest.organising import data_sets
from portal.contest.practice import bookings, jobs

PERIODIC_TASKS = (bookings.release_forfeited, data_sets.remove_unneeded)

judge = work.task(Judging, first_verdict.advance)
rejudge = work.task(RejudgedEntry, rejudging.advance)
run_off = work.task(Runoff, runoffs.advance)
measure_piece = work.task(RunoffPiece, pieces.advance)
validate = work.task(Validation, validating.advance)
advance_practice = work.task(PracticeRun, jobs.advance)
verify_data = work.task(DataFile, data_sets.verify)
place_data = work.task(DataCopy, data_copies.advance)
