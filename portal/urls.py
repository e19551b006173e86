from django.urls import include, path

from portal.api.v1 import api
from portal.views import events

handler500 = "portal.views.failures.server_error"

urlpatterns = [
    path("", events.home, name="home"),
    path("add-event/", events.create, name="event-new"),
    path("events/<slug:event>/", events.overview, name="event"),
    path("events/<slug:event>/edit/", events.edit, name="event-edit"),
    path("events/<slug:event>/clone/", events.clone, name="event-clone"),
    path("events/<slug:event>/", include("portal.contest.urls")),
    path("", include("portal.views.people")),
    path("", include("accounts.urls")),
    path("", include("testbed.urls")),
    path("api/v1/", api.urls),
]
