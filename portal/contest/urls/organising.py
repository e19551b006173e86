from django.urls import path

from portal.contest.views import free_routine

urlpatterns = [
    path("free/", free_routine.board, name="free-board"),
    path("free/entry/", free_routine.my_entry, name="free-entry"),
    path("free/<int:number>/<slug:kind>/", free_routine.download, name="free-download"),
    path("jury/", free_routine.jury, name="jury"),
    path("jury/<int:number>/", free_routine.score, name="jury-score"),
]
