"""One portal with a person in each role, and a real object for every argument of every route."""

import functools
import re
from urllib.parse import unquote

from allauth.account.forms import default_token_generator
from allauth.account.models import EmailAddress, EmailConfirmationHMAC
from allauth.account.utils import user_pk_to_url_str
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from django.core import signing
from django.utils import timezone

from accounts.credentials import certificate_policy, event_ca, subject_proofs
from accounts.models import Person
from accounts.people import addresses, invitations, registrations, teams, tokens
from portal.contest.free import entries, jury, rubrics
from portal.contest.judging import rejudging
from portal.contest.models import Runoff
from portal.contest.models.free_routine import JuryConflict
from portal.contest.models.notices import Announcement
from portal.contest.organising import notices, problems
from portal.contest.rules import entrants, extensions
from testbed.models import Incident, MaintenanceWindow, Site
from testbed.provisioning import desired
from tests.support import data_sets, factories
from tests.support.contest import Contest, hours
from tests.support.credentials import pki
from tests.support.credentials.pages import new_request
from tests.support.free_routine import file, picture
from tests.support.routes import parts

# Read as HTML, as a template or as a formula, this leaves traces. Every name and title starts with it.
MARKUP = "=1+1\"'><xss a={{7|add:990}}>%s{0}"


def text(words):
    return f"{MARKUP} {words}"


class World:
    def __init__(self):
        self.organiser = factories.person(text("Olga"), organiser=True)
        self.other_event = factories.event(
            name=text("Other"), slug="other", starts_at=hours(-100), uses_certificates=True
        )
        self.event = factories.event(
            name=text("Main"),
            slug="main",
            description=text("About"),
            use_policy=text("Policy"),
            time_zone="Asia/Tokyo",
            uses_certificates=True,
        )
        self.contest = Contest(self.event, self.organiser)
        self._add_people()
        self._add_credentials()
        self._add_sites()
        self._add_regular_routine()
        self._add_free_routine()
        self.announcement = Announcement(event=self.event, title=text("News"), text=text("Read this"))
        notices.announce(self.announcement, self.organiser, mailed=True)
        self.question = notices.ask(self.owner, self.event, text("private-question"))
        answered = notices.ask(self.people["rival"], self.event, text("How?"))
        notices.answer(answered, text("So"), self.organiser, public_text=text("How so?"))
        adding = [part for part in parts.MODULES if hasattr(part, "add_objects")]
        self._parts = {lead: key for part in adding for lead, key in part.add_objects(self).items()}
        self.tokens = {role: tokens.create(who, text("Token")) for role, who in self.people.items()}

    def _add_people(self):
        self.people = {"organiser": self.organiser}
        for role in ("owner", "rival", "suspended", "newcomer"):  # Only the newcomer can still change teams.
            self.people[role] = factories.participant(self.event, text(role), key=factories.ssh_key())
        for role in ("stranger", "pending", "juror", "other_juror", "assistant", "admin", "other_admin"):
            self.people[role] = factories.person(text(role))
        self.owner = self.people["owner"]
        addresses.change(self.owner, "owner@example.org", self.owner)
        self.owner.refresh_from_db()
        self.registration = self.owner.registrations.get()
        self.team = self.registration.team
        teams.invite(self.registration, self.people["rival"].email)
        registrations.register(self.people["pending"], self.event, text("University"))
        registrations.suspend(
            self.people["suspended"].registrations.get(), self.organiser, text("private-reason")
        )
        self.event.registrations.update(affiliation=text("University"))
        self.owner.registrations.update(student_id=text("private-number"))
        self.event.jurors.add(self.people["juror"])
        self.other_event.jurors.add(self.people["other_juror"])
        self.event.assistants.add(self.people["assistant"])
        self.other_event.assistants.add(self.people["other_juror"])
        self.invitation, _ = invitations.offer(
            self.event,
            "new@example.org",
            "participant",
            self.organiser,
            name=text("New"),
            team_name=text("T"),
        )
        self.unconfirmed = Person.objects.create_user("late@example.org", factories.PASSWORD, name=text("L"))
        self.address = EmailAddress.objects.create(
            user=self.unconfirmed, email="late@example.org", primary=True
        )

    def _add_credentials(self):
        for event in (self.event, self.other_event):
            certificate_policy.configure(event, None, requires_proof=False, issues_certificates=True)
        self.subject = event_ca.issue(self.owner, self.event, new_request())
        subject_proofs.trust_authorities(self.event, [pki.issue("CN=CA,O=Grid", ca=True).pem], self.organiser)
        self.owner.keys.update(comment=text("laptop"))
        TOTP.activate(self.owner, generate_totp_secret())
        RecoveryCodes.activate(self.owner)

    def _add_sites(self):
        self.other_site = self.contest.site("beta")
        self.other_site.administrators.add(self.people["other_admin"])
        Site.objects.update(
            host_key=factories.ssh_key(), institution=text("Institute"), note=text("VPN"), mode="manual"
        )
        self.site = Site.objects.get(name="alpha")
        self.site.administrators.add(self.people["admin"])
        self.site.health.seen, self.site.health.checked_at = "ok", timezone.now()
        self.site.health.save()
        for role in ("owner", "rival", "suspended"):
            state = "suspended" if role == "suspended" else "ready"
            self.site.accounts.create(
                person=self.people[role], name=f"gc{role}", state=state, message=text("M")
            )
        wanted = desired.active_accounts(self.site, desired.entitled(self.site))
        for account in self.site.accounts.all():
            account.answered_digest = desired.digest(wanted.get(account.person_id, desired.CLOSED))
            account.save()
        self.suspension = self.site.suspensions.create(
            person=self.people["suspended"], reason=text("Reason"), by_organiser=False
        )
        self.maintenance = MaintenanceWindow.objects.create(
            site=self.site, starts_at=hours(5), ends_at=hours(6), note=text("Power")
        )
        Incident.objects.create(
            site=self.site, state="down", detail=text("private-incident"), ended_at=timezone.now()
        )

    def _add_regular_routine(self):
        self.contest.schedule(preliminary=(-5, 5), final=(6, 10))
        self.problem = self.contest.problem
        data_sets.give(self.problem, self.organiser)
        self.problem.title = text("Objects")
        self.problem.save()
        self.entry = self.contest.enter(self.owner, 0.1, name=f"{MARKUP}private-entry.c")
        self.contest.enter(self.people["rival"], 0.3)
        extensions.grant(
            self.event.phases.first(), self.team, self.organiser, closes_at=None, extra_entries=1
        )
        self.disqualified = self.contest.team(self.people["suspended"])
        entrants.disqualify(self.disqualified, text("private-reason"), self.organiser)
        self.runoff = Runoff.objects.create(
            problem=self.problem, stage="promotion", site=self.site, wall_seconds=60, state="cancelled"
        )
        self.runoff.entries.create(submission=self.entry)
        self.validation = problems.validate(self.problem.versions.get(), self.site, self.organiser)
        self.rejudge = rejudging.begin(self.problem, self.organiser)

    def _add_free_routine(self):
        def enter(person, abstract):
            files = {
                "report": file(f"{MARKUP}.pdf"),
                "code": file("c.c"),
                "figures": [file("f.png", picture())],
            }
            return entries.submit(person, self.event, text("Strips"), text(abstract), **files)

        self.free_entry = enter(self.owner, "private-abstract")
        marks = {criterion.pk: 7 for criterion in rubrics.of(self.event)}
        jury.score(self.people["juror"], self.free_entry, marks, text("private-feedback"))
        self.conflict = JuryConflict.objects.create(
            team=enter(self.people["rival"], "Other").team, juror=self.people["juror"], reason=text("Friend")
        )

    @functools.cached_property
    def _objects(self):
        """What an argument stands for, by the text that comes before it."""
        change = [self.owner.pk, self.owner.email, "moved@example.org"]
        return {
            **self._parts,
            "events/": self.event.slug,
            "keys/": self.owner.keys.get().pk,
            "subjects/": self.subject.pk,
            "tokens/": self.owner.tokens.get().pk,
            "trusted/": self.event.trusted_authorities.get().pk,
            "confirm-email/": EmailConfirmationHMAC(self.address).key,
            "email/": signing.dumps(change, salt=addresses.CHANGE_SALT),
            "reset/key/": user_pk_to_url_str(self.unconfirmed),
            ")-": default_token_generator.make_token(self.unconfirmed),
            "oidc/": "sso",
            "setup/": "used-already",
            "invitation/": unquote(self.invitation.get_absolute_url().split("/")[-2]),
            "invitations/": self.invitation.pk,
            ">/people/": self.registration.pk,
            "people/": self.owner.pk,
            "readiness/": self.owner.pk,
            "roles/": self.people["juror"].pk,
            "sites/": self.site.name,
            "downloads/": "ssh_config",
            "maintenance/": self.maintenance.pk,
            "administrators/": self.people["admin"].pk,
            "accounts/": self.site.accounts.get(person=self.owner).pk,
            "suspensions/": self.suspension.pk,
            "problems/": self.problem.name,
            "bundled/": "gravity",
            "versions/": 1,
            "validations/": self.validation.pk,
            "measure/": "promotion",
            "runoffs/": self.runoff.pk,
            "rejudges/": self.rejudge.pk,
            "free/entries/": self.free_entry.pk,
            "entries/": self.entry.pk,
            "submissions/": self.entry.pk,
            "extensions/": self.team.extensions.get().pk,
            "teams/": self.disqualified.pk,
            "conflicts/": self.conflict.pk,
            "files/": self.free_entry.files.get(kind="figure").pk,
            "jury/": self.free_entry.pk,
            "announcements/": self.announcement.pk,
            "questions/": self.question.pk,
        }

    def path(self, route, **changed):
        values = {}
        for name in route.arguments:
            before = route.pattern[: re.search(rf"(\(\?P)?<(\w+:)?{name}>", route.pattern).start()]
            fitting = [value for lead, value in self._objects.items() if before.endswith(lead)]
            assert fitting, f"The world has no object for <{name}> in {route.pattern}."
            values[name] = fitting[0]
        return route.path(values | changed)
