from django.urls import path

from testbed.views import reservations

urlpatterns = [path("sites/<slug:name>/bookings/", reservations.edit_calendar, name="site-bookings")]
