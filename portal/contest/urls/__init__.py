"""Routes below /events/<event>/."""

from portal.contest.urls import organising, ranking

urlpatterns = [*organising.urlpatterns, *ranking.urlpatterns]
