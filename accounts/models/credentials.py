from django.db import models
from django.utils import timezone

from accounts.models.people import Person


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
    person = models.ForeignKey(Person, models.CASCADE, related_name="subjects")
    dn = models.TextField()  # What Globus looks up on OpenSSL 3.
    dn_openssl1 = models.TextField()
    display = models.TextField()
    # Digests of the two spellings, folded as Globus compares them.
    match_key = models.CharField(max_length=64, unique=True)
    match_key_openssl1 = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    added_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.display


class ApiToken(models.Model):
    person = models.ForeignKey(Person, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=80)
    secret_hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name
