from accounts.models.audit import AuditEntry
from accounts.models.credentials import ApiToken, CertificateSubject, SshKey
from accounts.models.events import Event, Registration, Team
from accounts.models.installation import Installation
from accounts.models.invitations import Invitation, Role, TeamInvitation
from accounts.models.mail import OutgoingMail
from accounts.models.people import Person

__all__ = [
    "ApiToken",
    "AuditEntry",
    "CertificateSubject",
    "Event",
    "Installation",
    "Invitation",
    "OutgoingMail",
    "Person",
    "Registration",
    "Role",
    "SshKey",
    "Team",
    "TeamInvitation",
]
