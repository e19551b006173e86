"""The root of all routes. A page is listed in the urls.py of its app, or here if it spans the apps."""

from django.urls import include, path

from portal.api.v1 import api
from portal.web.views import events, people

handler400 = "portal.web.views.failures.bad_request"
handler500 = "portal.web.views.failures.server_error"

urlpatterns = [
    path("", events.home, name="home"),
    path("add-event/", events.create, name="event-new"),
    path("events/<slug:event>/", events.overview, name="event"),
    path("events/<slug:event>/edit/", events.edit, name="event-edit"),
    path("events/<slug:event>/clone/", events.clone, name="event-clone"),
    path("events/<slug:event>/", include("portal.contest.urls")),
    path("me/data/", people.my_data, name="my-data"),
    path("me/erase/", people.erase_me, name="erase-me"),
    path("people/<int:person>/erase/", people.erase, name="person-erase"),
    path("", include("accounts.urls")),
    path("", include("testbed.urls")),
    path("api/v1/", api.urls),
]
