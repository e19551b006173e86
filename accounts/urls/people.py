from django.urls import include, path

from accounts.views import (
    audit,
    first_start,
    invitations,
    outbox,
    people,
    person,
    profile,
    registration,
    roles,
    rosters,
    teams,
)

of_event = [
    path("register/", people.while_open(registration.register), name="register"),
    path("team/", teams.team, name="team"),
    path("people/", people.people, name="people"),
    path("people.csv", people.export, name="people-export"),
    path("people/rules/", people.rules, name="registration-rules"),
    path("people/decide/", people.decide_many, name="registrations-decide"),
    path("people/<int:registration>/decide/", people.decide, name="registration-decide"),
    path("people/<int:registration>/edit/", person.details, name="registration-edit"),
    path("people/<int:registration>/alone/", person.take_out_of_team, name="registration-alone"),
    path("roster/", rosters.upload, name="roster"),
    path("roster/import/", rosters.apply, name="roster-import"),
    path("invitations/", invitations.invitation_list, name="invitations"),
    path("invitations/links/", invitations.links, name="invitation-links"),
    path("invitations/<int:invitation>/", invitations.change, name="invitation-change"),
    path("roles/", roles.staff, name="roles"),
    path("roles/<int:person>/remove/", roles.remove, name="role-remove"),
    path("roles/second-factor/", roles.require_second_factor, name="second-factor-rule"),
]

urlpatterns = [
    path("accounts/", include("accounts.urls.logins")),
    path("setup/<str:token>/", first_start.create_organiser, name="first-start"),
    path("invitation/<str:token>/", invitations.accept, name="invitation"),
    path("me/", profile.profile, name="profile"),
    path("people/", person.everyone, name="everyone"),
    path("people/<int:person>/", person.person, name="person"),
    path("audit/", audit.log, name="audit"),
    path("audit.csv", audit.export, name="audit-export"),
    path("outbox/", outbox.outbox, name="outbox"),
    path("events/<slug:event>/", include(of_event)),
]
