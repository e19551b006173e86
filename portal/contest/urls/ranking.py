from django.urls import path

from portal.contest.views import problems, submissions

urlpatterns = [
    path("problems/<slug:name>/", problems.problem, name="problem"),
    path("problems/<slug:name>/kit/", problems.starter_kit, name="starter-kit"),
    path("problems/<slug:name>/leaderboard/", problems.leaderboard, name="leaderboard"),
    path("entries/", submissions.submission_list, name="submissions"),
    path("entries/<int:number>/", submissions.detail, name="submission"),
    path("entries/<int:number>/source/", submissions.source, name="submission-source"),
    path("entries/<int:number>/retry/", submissions.retry, name="submission-retry"),
]
