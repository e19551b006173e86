from accounts.models.audit import AuditEntry
from accounts.models.credentials import (
    ApiToken,
    CertificateSettings,
    CertificateSubject,
    EventAuthority,
    IssuedCertificate,
    ProofChallenge,
    SshKey,
    TrustedAuthority,
)
from accounts.models.events import Event, Registration, Team
from accounts.models.installation import Installation
from accounts.models.invitations import Invitation, Role, TeamInvitation
from accounts.models.mail import OutgoingMail
from accounts.models.people import FormerName, Person

__all__ = [
    "ApiToken",
    "AuditEntry",
    "CertificateSettings",
    "CertificateSubject",
    "Event",
    "EventAuthority",
    "FormerName",
    "Installation",
    "Invitation",
    "IssuedCertificate",
    "OutgoingMail",
    "Person",
    "ProofChallenge",
    "Registration",
    "Role",
    "SshKey",
    "Team",
    "TeamInvitation",
    "TrustedAuthority",
]
