from django.urls import path

from portal.contest.views import boards, problems, remeasuring, results, schedule, submissions

urlpatterns = [
    path("problems/<slug:name>/", problems.problem, name="problem"),
    path("problems/<slug:name>/kit/", problems.starter_kit, name="starter-kit"),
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
    path("entries/<int:number>/nominate/", submissions.nominate, name="submission-nominate"),
    path("entries/<int:number>/retry/", submissions.retry, name="submission-retry"),
    path("entries/<int:number>/rejudge/", submissions.rejudge, name="submission-rejudge"),
    path("schedule/", schedule.schedule, name="schedule"),
    path("rulings/", schedule.rulings, name="rulings"),
    path("rulings/extensions/<int:number>/withdraw/", schedule.withdraw_extension, name="extension-withdraw"),
    path("rulings/teams/<int:number>/reinstate/", schedule.reinstate, name="team-reinstate"),
    path("results/", results.results, name="results"),
    path("results/grading.csv", results.people_csv, name="results-grading"),
    path("results/sources.zip", results.sources, name="results-sources"),
    path("results/archive/", boards.archive_page, name="results-archive-page"),
    path("results/archive.zip", boards.archive, name="results-archive"),
]
