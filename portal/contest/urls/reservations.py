from django.urls import path

from portal.contest.views import reservations

urlpatterns = [
    path("bookings/", reservations.calendar, name="bookings"),
    path("bookings/<int:number>/cancel/", reservations.cancel, name="booking-cancel"),
    path("organise/bookings/", reservations.edit_rules, name="booking-rules"),
]
