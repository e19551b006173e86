from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models, transaction
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone


class PersonManager(BaseUserManager["Person"]):
    def create_user(self, email: str, password: str | None = None, **fields: Any) -> "Person":
        person = self.model(email=email.strip().lower(), **fields)
        person.set_password(password)
        person.save()
        return person


class Person(AbstractBaseUser):
    email = models.EmailField(unique=True)
    name = models.CharField(max_length=150)
    # A site's prefix plus this is the person's account name there. Given at approval, and never changed.
    account_stem = models.CharField(max_length=24, blank=True, editable=False)
    is_organiser = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)
    joined_at = models.DateTimeField(default=timezone.now, editable=False)
    erased_at = models.DateTimeField(null=True, blank=True, editable=False)

    objects: ClassVar[PersonManager] = PersonManager()

    USERNAME_FIELD = "email"

    class Meta:
        verbose_name_plural = "people"
        constraints = [
            models.UniqueConstraint(Lower("email"), name="one_person_per_address"),
            models.UniqueConstraint(
                fields=["account_stem"], condition=~models.Q(account_stem=""), name="one_person_per_stem"
            ),
        ]

    def __str__(self) -> str:
        return self.name or self.email

    def save(self, *args: Any, **kwargs: Any) -> None:
        """A new password ends the tokens that the old one may have made, whichever form or command set it."""
        # Django sets `_password` for a new password, and not when it only renews the old one's hash.
        if self._state.adding or vars(self).get("_password") is None:
            super().save(*args, **kwargs)
            return
        with transaction.atomic():
            super().save(*args, **kwargs)
            self.tokens.all().delete()

    def get_absolute_url(self) -> str:
        """The organiser's page about this person."""
        return reverse("person", args=[self.pk])


class FormerName(models.Model):
    """Teams and mail keep the name that a person had at the time, so erasure has to know it."""

    person = models.ForeignKey(Person, models.CASCADE, related_name="former_names")
    name = models.CharField(max_length=160, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["person", "name"], name="one_row_per_former_name")]

    def __str__(self) -> str:
        return self.name
