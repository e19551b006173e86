from django.urls import include, path

from portal.contest.views import free_organiser, free_routine, jury, notices, problem_setup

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
    path("", free_organiser.progress, name="free-progress"),
    path("settings/", free_organiser.settings, name="free-settings"),
    path("entries/<int:number>/", free_organiser.entry, name="free-scores"),
    path("conflicts/", free_organiser.declare_conflict, name="free-conflict"),
    path("conflicts/<int:number>/lift/", free_organiser.lift_conflict, name="free-conflict-lift"),
    path("publish/", free_organiser.publish, name="free-publish"),
    path("withdraw/", free_organiser.withdraw, name="free-withdraw"),
    path("people.csv", free_organiser.people_csv, name="free-people-csv"),
    path("scores.csv", free_organiser.scores_csv, name="free-scores-csv"),
]
urlpatterns = [
    path("organise/problems/", problem_setup.problem_list, name="setup-problems"),
    path("organise/problems/<slug:name>/", include(_problem)),
    path("organise/bundled/<slug:name>/", problem_setup.add_bundled, name="setup-bundled"),
    path("organise/free/", include(_free_routine)),
    path("free/", free_routine.board, name="free-board"),
    path("free/board.csv", free_routine.board_csv, name="free-board-csv"),
    path("free/board.json", free_routine.board_json, name="free-board-json"),
    path("free/entry/", free_routine.my_entry, name="free-entry"),
    path("free/files/<int:number>/", free_routine.download, name="free-file"),
    path("free/files/<int:number>/picture/", free_routine.picture, name="free-picture"),
    path("free/files/<int:number>/take-out/", free_routine.take_out, name="free-take-out"),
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
