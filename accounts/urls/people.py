from django.urls import include, path

from accounts.views import first_start, people, registration

urlpatterns = [
    path("accounts/", include("allauth.urls")),
    path("setup/<str:token>/", first_start.create_organiser, name="first-start"),
    path("events/<slug:event>/register/", registration.register, name="register"),
    path("events/<slug:event>/people/", people.people, name="people"),
    path("events/<slug:event>/people/<int:registration>/decide/", people.decide, name="registration-decide"),
]
