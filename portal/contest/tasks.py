from accounts.core import work
from portal.contest.judging import first_verdict, rejudging, runoffs, validating
from portal.contest.models import Judging, RejudgedEntry, Runoff, Validation
from portal.contest.models.practice import PracticeRun
from portal.contest.practice import bookings, jobs

PERIODIC_TASKS = (bookings.release_forfeited,)

judge = work.task(Judging, first_verdict.advance)
rejudge = work.task(RejudgedEntry, rejudging.advance)
run_off = work.task(Runoff, runoffs.advance)
validate = work.task(Validation, validating.advance)
advance_practice = work.task(PracticeRun, jobs.advance)
