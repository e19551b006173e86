from datetime import timedelta

from django.db import models
from django.utils import timezone

from accounts.models.events import Event
from accounts.models.people import Person

EXPIRY_WARNING = timedelta(days=30)


class SshKey(models.Model):
    person = models.ForeignKey(Person, models.CASCADE, related_name="keys")
    line = models.TextField()  # Type and key material only: this is what reaches a site.
    fingerprint = models.CharField(max_length=64, unique=True)
    comment = models.CharField(max_length=200, blank=True)
    added_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.fingerprint

    @property
    def type(self) -> str:
        return self.line.split()[0]


class CertificateSubject(models.Model):
    class Proof(models.TextChoices):
        CLAIMED = "claimed", "Claimed"
        SIGNED = "signed", "Proven"
        ISSUED = "issued", "Issued here"

    person = models.ForeignKey(Person, models.CASCADE, related_name="subjects")
    dn = models.TextField()  # What Globus looks up on OpenSSL 3.
    dn_openssl1 = models.TextField()
    display = models.TextField()
    # Digests of the two spellings, folded as Globus compares them.
    match_key = models.CharField(max_length=64, unique=True)
    match_key_openssl1 = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    expiry_was_mailed = models.BooleanField(default=False)
    proof = models.CharField(max_length=8, choices=Proof, default=Proof.CLAIMED)
    proven_at = models.DateTimeField(null=True, blank=True)
    proven_in = models.ForeignKey(Event, models.SET_NULL, null=True, blank=True, related_name="+")
    # The proven certificate, then any intermediate CAs, so that a change of trusted CAs can be applied.
    chain_pem = models.TextField(blank=True)
    added_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.display

    @property
    def is_proven(self) -> bool:
        return self.proof != self.Proof.CLAIMED

    @property
    def is_issued(self) -> bool:
        return self.proof == self.Proof.ISSUED

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def needs_renewal(self) -> bool:
        """An issued certificate is meant to end with its event, unless the event has been made longer."""
        if self.expires_at is None or self.expires_at > timezone.now() + EXPIRY_WARNING:
            return False
        if self.is_issued and self.proven_in:
            return self.proven_in.ends_at - self.expires_at > timedelta(seconds=1)
        return True


class ProofChallenge(models.Model):
    person = models.OneToOneField(Person, models.CASCADE, related_name="+")
    text = models.TextField()
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.text


class CertificateSettings(models.Model):
    """An event with no row has the defaults."""

    event = models.OneToOneField(Event, models.CASCADE, related_name="certificate_settings")
    requires_proof = models.BooleanField(default=False)
    issues_certificates = models.BooleanField(default=False)

    class Meta:
        verbose_name_plural = "certificate settings"

    def __str__(self) -> str:
        return f"Certificate settings of {self.event}"

    @classmethod
    def of(cls, event: Event) -> "CertificateSettings":
        return cls.objects.filter(event=event).first() or cls(event=event)


class TrustedAuthority(models.Model):
    """An outside CA whose certificates can prove a subject."""

    event = models.ForeignKey(Event, models.CASCADE, related_name="trusted_authorities")
    dn = models.TextField()
    fingerprint = models.CharField(max_length=64)
    certificate_pem = models.TextField()
    expires_at = models.DateTimeField()
    namespaces = models.JSONField(default=list)  # Signing-policy patterns. With none, it may sign anything.
    crl_pem = models.TextField(blank=True)
    crl_expires_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["dn", "pk"]
        verbose_name_plural = "trusted authorities"
        constraints = [models.UniqueConstraint(fields=["event", "fingerprint"], name="one_row_per_ca")]

    def __str__(self) -> str:
        return self.dn

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= timezone.now()

    @property
    def crl_has_expired(self) -> bool:
        return self.crl_expires_at is not None and self.crl_expires_at <= timezone.now()


class EventAuthority(models.Model):
    """An event's own CA. Its key is a file in the data folder, so a copy of the database can't sign."""

    event = models.OneToOneField(Event, models.CASCADE, related_name="authority")
    dn = models.TextField()
    namespace = models.TextField()
    fingerprint = models.CharField(max_length=64, unique=True)
    certificate_pem = models.TextField()
    expires_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "event authorities"

    def __str__(self) -> str:
        return self.dn


class IssuedCertificate(models.Model):
    """What the CRL needs. The certificate names its holder, so it is kept and erased with the subject."""

    authority = models.ForeignKey(EventAuthority, models.CASCADE, related_name="certificates")
    person = models.ForeignKey(Person, models.PROTECT, related_name="issued_certificates")
    subject = models.OneToOneField(CertificateSubject, models.SET_NULL, null=True, related_name="issued")
    serial = models.CharField(max_length=40, unique=True)  # Hexadecimal.
    key_digest = models.CharField(max_length=64, db_index=True)
    issued_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.serial


class ApiToken(models.Model):
    person = models.ForeignKey(Person, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=80)
    secret_hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True, blank=True)
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= timezone.now()
