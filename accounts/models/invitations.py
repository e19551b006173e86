import secrets
from datetime import datetime, timedelta

from django.core import signing
from django.db import models
from django.urls import reverse
from django.utils import timezone

from accounts.models.events import Event, Team
from accounts.models.people import Person

LIFETIME = timedelta(days=30)
SALT = "accounts.invitation"


class Role(models.TextChoices):
    PARTICIPANT = "participant", "Participant"
    JUROR = "juror", "Juror"
    ASSISTANT = "assistant", "Assistant"
    SITE_ADMIN = "site_admin", "Site administrator"
    ORGANISER = "organiser", "Organiser"


def new_nonce() -> str:
    return secrets.token_urlsafe(12)


def new_expiry() -> datetime:
    return timezone.now() + LIFETIME


class InvitationQuerySet(models.QuerySet["Invitation"]):
    def open(self) -> "InvitationQuerySet":
        return self.filter(state=Invitation.State.OPEN, expires_at__gt=timezone.now())


class Invitation(models.Model):
    """A role offered to an address. The row outlives its link, so that a second import sees nothing new."""

    class State(models.TextChoices):
        OPEN = "open", "Invited"
        ACCEPTED = "accepted", "Accepted"
        WITHDRAWN = "withdrawn", "Withdrawn"

    event = models.ForeignKey(Event, models.CASCADE, related_name="invitations")
    email = models.EmailField()
    role = models.CharField(max_length=12, choices=Role)
    name = models.CharField(max_length=150, blank=True)
    affiliation = models.CharField(max_length=150, blank=True)
    student_id = models.CharField(max_length=64, blank=True)
    cluster_user = models.CharField(max_length=64, blank=True)
    # The ids that a course's own system gave in the roster, with which grades go back to it.
    lms_ids = models.JSONField(default=dict, blank=True)
    team_name = models.CharField(max_length=160, blank=True)
    site_name = models.CharField(max_length=160, blank=True)

    state = models.CharField(max_length=12, choices=State, default=State.OPEN)
    # The link is this nonce, signed, so it can be shown again but not derived from a copy of the database.
    nonce = models.CharField(max_length=32, unique=True, default=new_nonce)
    expires_at = models.DateTimeField(default=new_expiry)
    invited_by = models.ForeignKey(Person, models.PROTECT, null=True, related_name="+")
    person = models.ForeignKey(Person, models.CASCADE, null=True, blank=True, related_name="invitations")
    # The team that was joined for `team_name`. Later members use this key, since anyone can take that name.
    team = models.ForeignKey(Team, models.SET_NULL, null=True, blank=True, related_name="+")

    objects = InvitationQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["event", "email", "role"], name="one_invitation_per_role")
        ]

    def __str__(self) -> str:
        return f"Invitation {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("invitation", args=[signing.Signer(salt=SALT, sep=".").sign(self.nonce)])

    @classmethod
    def for_token(cls, token: str) -> "Invitation | None":
        try:
            nonce = signing.Signer(salt=SALT, sep=".").unsign(token)
        except signing.BadSignature:
            return None
        return cls.objects.open().select_related("event").filter(nonce=nonce).first()

    @property
    def is_open(self) -> bool:
        return self.state == self.State.OPEN and self.expires_at > timezone.now()


class TeamInvitation(models.Model):
    """Only someone who has confirmed the address sees it, so it needs no link."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="invitations")
    email = models.EmailField()

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["team", "email"], name="one_invitation_per_team")]

    def __str__(self) -> str:
        return f"Invitation to {self.team}"
