"""The contest's pages, all below /events/<event>/."""

from django.urls import include, path

from portal.contest.views import (
    boards,
    bookings,
    comparisons,
    data_sets,
    notices,
    practice,
    problems,
    submissions,
    task_graphs,
)
from portal.contest.views.free import entries, jury, organiser
from portal.contest.views.organising import problem_setup, remeasuring, results, schedule, site_choice

_run = [
    path("", practice.detail, name="practice-run"),
    path("more/", practice.more_output, name="practice-more"),
    path("tasks/", practice.task_feed, name="practice-tasks"),
    path("output/", practice.output, name="practice-output"),
    path("source/", practice.source, name="practice-source"),
    path("cancel/", practice.cancel, name="practice-cancel"),
    path("evidence/", practice.attach, name="practice-attach"),
]
_problem = [
    path("", problem_setup.detail, name="setup-problem"),
    path("versions/<int:number>/", problem_setup.download, name="setup-problem-version"),
    path("validate/", problem_setup.validate, name="setup-problem-validate"),
    path("validations/<int:number>/use/", problem_setup.switch, name="setup-problem-switch"),
    path("open/", problem_setup.open_, name="setup-problem-open"),
    path("close/", problem_setup.close, name="setup-problem-close"),
    path("remove/", problem_setup.remove, name="setup-problem-remove"),
]
_free_routine = [
    path("", organiser.progress, name="free-progress"),
    path("settings/", organiser.settings, name="free-settings"),
    path("entries/<int:number>/", organiser.entry, name="free-scores"),
    path("conflicts/", organiser.declare_conflict, name="free-conflict"),
    path("conflicts/<int:number>/lift/", organiser.lift_conflict, name="free-conflict-lift"),
    path("publish/", organiser.publish, name="free-publish"),
    path("withdraw/", organiser.withdraw, name="free-withdraw"),
    path("people.csv", organiser.grading_sheet, name="free-people-csv"),
    path("people.xlsx", organiser.grading_sheet, name="free-people-workbook"),
    path("scores.csv", organiser.scores_csv, name="free-scores-csv"),
]

urlpatterns = [
    # Problems, boards, entries and results.
    path("problems/<slug:name>/", problems.problem, name="problem"),
    path("problems/<slug:name>/kit/", problems.starter_kit, name="starter-kit"),
    path("problems/<slug:name>/data/<data_set>/", data_sets.download, name="problem-data"),
    path("problems/<slug:name>/images/<path:file>", problems.image, name="problem-image"),
    path("problems/<slug:name>/leaderboard/", boards.leaderboard, name="leaderboard"),
    path("problems/<slug:name>/leaderboard.csv", boards.board_csv, name="leaderboard-csv"),
    path("problems/<slug:name>/leaderboard.json", boards.board_json, name="leaderboard-json"),
    path("problems/<slug:name>/measure/<slug:stage>/", remeasuring.start_runoff, name="runoff-start"),
    path("problems/<slug:name>/rejudge/", remeasuring.start_rejudge, name="rejudge-start"),
    path("runoffs/<int:number>/", remeasuring.runoff, name="runoff"),
    path("rejudges/<int:number>/", remeasuring.rejudge, name="rejudge"),
    path("entries/", submissions.submission_list, name="submissions"),
    path("entries/<int:number>/", submissions.detail, name="submission"),
    path("entries/<int:number>/source/", submissions.source, name="submission-source"),
    path("entries/<int:number>/compare/", comparisons.compare, name="submission-compare"),
    path("entries/<int:number>/nominate/", submissions.nominate, name="submission-nominate"),
    path("entries/<int:number>/retry/", submissions.retry, name="submission-retry"),
    path("entries/<int:number>/rejudge/", submissions.rejudge, name="submission-rejudge"),
    path("schedule/", schedule.schedule, name="schedule"),
    path("rulings/", schedule.rulings, name="rulings"),
    path("rulings/extensions/<int:number>/withdraw/", schedule.withdraw_extension, name="extension-withdraw"),
    path("rulings/teams/<int:number>/reinstate/", schedule.reinstate, name="team-reinstate"),
    path("results/", results.results, name="results"),
    path("results/grading.csv", results.grading_sheet, name="results-grading"),
    path("results/grading.xlsx", results.grading_sheet, name="results-grading-workbook"),
    path("results/sources.zip", results.sources, name="results-sources"),
    path("results/archive/", boards.archive_page, name="results-archive-page"),
    path("results/archive.zip", boards.archive, name="results-archive"),
    # Task graphs.
    path("entries/<int:number>/graph/", submissions.graph, name="submission-graph"),
    path("task-graph/", task_graphs.open_file, name="task-graph"),
    path("task-graph/piece/", task_graphs.read_piece, name="task-graph-piece"),
    # Practice runs and bookings.
    path("practice/", practice.run_list, name="practice"),
    path("practice/new/", practice.start, name="practice-start"),
    path("practice/limits/", practice.rules, name="practice-rules"),
    path("practice/<int:number>/", include(_run)),
    path("bookings/", bookings.calendar, name="bookings"),
    path("bookings/<int:number>/cancel/", bookings.cancel, name="booking-cancel"),
    path("organise/bookings/", bookings.edit_rules, name="booking-rules"),
    # Setting problems up, the free routine, and notices.
    path("organise/problems/<slug:name>/sites/", site_choice.choose_sites, name="setup-problem-sites"),
    path("organise/problems/", problem_setup.problem_list, name="setup-problems"),
    path("organise/problems/<slug:name>/", include(_problem)),
    path("organise/bundled/<slug:name>/", problem_setup.add_bundled, name="setup-bundled"),
    path("organise/free/", include(_free_routine)),
    path("free/", entries.board, name="free-board"),
    path("free/board.csv", entries.board_csv, name="free-board-csv"),
    path("free/board.json", entries.board_json, name="free-board-json"),
    path("free/entry/", entries.my_entry, name="free-entry"),
    path("free/files/<int:number>/", entries.download, name="free-file"),
    path("free/files/<int:number>/picture/", entries.picture, name="free-picture"),
    path("free/files/<int:number>/take-out/", entries.take_out, name="free-take-out"),
    path("jury/", jury.entry_list, name="jury"),
    path("jury/<int:number>/", jury.score, name="jury-score"),
    path("jury/<int:number>/conflict/", jury.declare_conflict, name="jury-conflict"),
    path("announcements/", notices.announcements, name="announcements"),
    path("announcements/new/", notices.announce, name="announcement-new"),
    path("announcements/<int:number>/", notices.announce, name="announcement-edit"),
    path("announcements/<int:number>/delete/", notices.retract, name="announcement-delete"),
    path("questions/", notices.questions, name="questions"),
    path("questions/<int:number>/", notices.answer, name="question-answer"),
]
