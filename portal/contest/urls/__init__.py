"""Routes below /events/<event>/."""

from portal.contest.urls import monitor, organising, practice, ranking, reservations, spanning

urlpatterns = [
    *monitor.urlpatterns,
    *organising.urlpatterns,
    *practice.urlpatterns,
    *ranking.urlpatterns,
    *reservations.urlpatterns,
    *spanning.urlpatterns,
]
