from django.urls import include, path

from portal.contest.views import practice

_run = [
    path("", practice.detail, name="practice-run"),
    path("more/", practice.more_output, name="practice-more"),
    path("tasks/", practice.task_feed, name="practice-tasks"),
    path("output/", practice.output, name="practice-output"),
    path("source/", practice.source, name="practice-source"),
    path("cancel/", practice.cancel, name="practice-cancel"),
    path("evidence/", practice.attach, name="practice-attach"),
]
urlpatterns = [
    path("practice/", practice.run_list, name="practice"),
    path("practice/new/", practice.start, name="practice-start"),
    path("practice/limits/", practice.rules, name="practice-rules"),
    path("practice/<int:number>/", include(_run)),
]
