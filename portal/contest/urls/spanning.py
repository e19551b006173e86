from django.urls import path

from portal.contest.views import spanning

urlpatterns = [
    path("organise/problems/<slug:name>/sites/", spanning.choose_sites, name="setup-problem-sites")
]
