"""Confirming and changing email addresses. Anyone can sign up with any, so only a confirmed one counts."""

from datetime import timedelta

from allauth.account.forms import default_token_generator
from allauth.account.models import EmailAddress
from allauth.account.utils import user_pk_to_url_str
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.core import signing
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.urls import reverse
from django.utils import timezone

from accounts.core import access, audit, mail
from accounts.errors import Refused
from accounts.models import Person
from accounts.people import scrubbing

CHANGE_SALT = "accounts.address-change"
CHANGE_LIFETIME = timedelta(days=3)


def is_verified(person: Person) -> bool:
    return bool(EmailAddress.objects.filter(user=person, email=person.email, verified=True).exists())


def verified(person_field: str = "pk") -> Exists:
    """`is_verified` as an annotation."""
    return Exists(EmailAddress.objects.filter(user=OuterRef(person_field), verified=True))


def how_to_confirm() -> str:
    if settings.MAIL_IS_SENT:
        return "Follow the link in your mail, or ask for a new one under Profile."
    return "This portal sends no mail, so ask the organiser to confirm it."


@transaction.atomic
def confirm(person: Person, actor: Person) -> None:
    """Record that the login's owner has been shown to own its address."""
    if not is_verified(person):
        _store(person, person.email)
        audit.record(actor, "address.confirmed", person=person)


def vouch_for(person: Person, organiser: Person) -> None:
    _require_mail_off(person)
    confirm(person, organiser)


@transaction.atomic
def reclaim(person: Person) -> str:
    """Hand an unconfirmed login to the address's owner, and shut out whoever signed up with it.

    The two are often one person, so what was removed is mailed to them, and returned.
    """
    if is_verified(person):
        return ""
    lost = [
        "its old password",
        *(f"the SSH key {key}" for key in person.keys.all()),
        *(f"the certificate subject {subject}" for subject in person.subjects.all()),
        *(["its API tokens"] if person.tokens.exists() else []),
    ]
    news = (
        "This login's address had never been confirmed, so someone else may have made it. "
        f"Removed from it: {'; '.join(lost)}."
    )
    if len(lost) > 1:
        news += " Add again what was yours."
        mail.send(
            [person.email], "Your credentials changed", f"{news}\n{mail.link(reverse('credentials'))}\n"
        )
    revoke_credentials(person)
    _store(person, person.email)
    audit.record(person, "address.reclaimed", "Earlier password and credentials removed", person=person)
    return news


def revoke_credentials(person: Person) -> None:
    """Remove every way into this login and its accounts on the sites."""
    person.set_unusable_password()  # This ends its sessions too.
    person.save(update_fields=["password"])
    person.issued_certificates.filter(revoked_at=None).update(revoked_at=timezone.now())
    for rows in (person.tokens.all(), person.keys.all(), person.subjects.all()):
        rows.delete()
    for model in (Authenticator, SocialAccount):
        model.objects.filter(user=person).delete()
    access.changed()


@transaction.atomic
def reset_link(person: Person, organiser: Person, *, made_by_owner: bool = False) -> str:
    """A link that sets a new password, for the organiser to pass on.

    It reclaims an unconfirmed login, unless the organiser vouches that the address's owner made it.
    """
    _require_mail_off(person)
    if made_by_owner:
        confirm(person, organiser)
    audit.record(organiser, "password.link_copied", person=person)
    key = {"uidb36": user_pk_to_url_str(person), "key": default_token_generator.make_token(person)}
    return mail.link(reverse("account_reset_password_from_key", kwargs=key))


def ask_to_change(person: Person, email: str) -> None:
    """Mail a link to the new address. Nothing is stored meanwhile, so nobody's address is blocked."""
    token = signing.dumps([person.pk, person.email, email], salt=CHANGE_SALT)
    mail.send(
        [email],
        "Confirm your new address",
        "To use this address for Grid Challenge, open this link within 3 days, while logged in:\n"
        f"{mail.link(reverse('address-change', args=[token]))}\n\nIf you didn't ask for this, ignore it.\n",
    )


def address_in(token: str, person: Person) -> str:
    """The new address in a link from `ask_to_change`."""
    try:
        key, old, new = signing.loads(token, salt=CHANGE_SALT, max_age=CHANGE_LIFETIME)
    except signing.BadSignature:
        raise Refused("This link is incomplete or has expired. Ask for a new one under Profile.") from None
    if (key, old) != (person.pk, person.email):
        raise Refused("This link has been used, or is for another login.")
    return str(new)


def correct(person: Person, email: str, organiser: Person) -> None:
    _require_mail_off(person)
    change(person, email, organiser)


@transaction.atomic
def change(person: Person, email: str, actor: Person) -> None:
    if Person.objects.filter(email=email).exclude(pk=person.pk).exists():
        raise Refused(f"{email} already has a login of its own.")
    if settings.MAIL_IS_SENT:
        mail.send(
            [person.email], "Your address has changed", f"You now log in to Grid Challenge as {email}.\n"
        )
    else:
        scrubbing.forget_mail(person.email)  # Erasure will know only the new address.
    person.email = email
    person.save(update_fields=["email"])
    _store(person, email)
    audit.record(actor, "address.changed", person=person)


def _store(person: Person, email: str) -> None:
    EmailAddress.objects.filter(user=person).delete()
    EmailAddress.objects.create(user=person, email=email, primary=True, verified=True)


def _require_mail_off(person: Person) -> None:
    if settings.MAIL_IS_SENT:
        raise Refused("This portal sends mail, so people confirm addresses and reset passwords themselves.")
    if not person.is_active:
        raise Refused("This login is closed.")
