from django.urls import path

from portal.contest.views import submissions

urlpatterns = [path("entries/<int:number>/graph/", submissions.graph, name="submission-graph")]
