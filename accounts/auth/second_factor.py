"""The organiser's rule that staff log in with an authenticator app too. django-allauth checks the codes."""

from allauth.mfa.models import Authenticator
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.http import HttpRequest

from accounts.core import audit, mail
from accounts.errors import Refused
from accounts.models import Installation, Person
from accounts.people import roles, tokens

SESSION_KEY = "passed_second_factor"


def is_required() -> bool:
    return Installation.objects.filter(staff_need_second_factor=True).exists()


def is_required_of(person: Person) -> bool:
    return is_required() and roles.is_staff(person)


def is_set_up(person: Person) -> bool:
    return _authenticator_id(person) is not None


def set_up() -> Exists:
    """`is_set_up` as an annotation."""
    return Exists(Authenticator.objects.filter(user=OuterRef("pk"), type=Authenticator.Type.TOTP))


def record_passed(request: HttpRequest, person: Person) -> None:
    request.session[SESSION_KEY] = _authenticator_id(person)


def was_passed(request: HttpRequest, person: Person) -> bool:
    """Whether this session passed the person's current authenticator, and not one since replaced."""
    passed = request.session.get(SESSION_KEY)
    return passed is not None and passed == _authenticator_id(person)


def why_token_refused(secret: str) -> str:
    """Why a staff member's token may not be used, if it was made with the password alone."""
    token = tokens.authenticate(secret) if is_required() else None
    if token is None or not roles.is_staff(token.person):
        return ""
    factor = Authenticator.objects.filter(user=token.person, type=Authenticator.Type.TOTP).first()
    if factor is None:
        return "Staff need a second factor on this portal. Set it up in the browser, then make a new token."
    if token.created_at < factor.created_at:
        return (
            "Staff need a second factor on this portal, and this token is older than yours. Make a new one."
        )
    return ""


@transaction.atomic
def require(required: bool, actor: Person) -> None:
    if required and not is_set_up(actor):
        raise Refused("Set up your own second factor first, under Profile.")
    if Installation.locked().staff_need_second_factor != required:
        Installation.objects.update(staff_need_second_factor=required)
        audit.record(actor, "second_factor.required" if required else "second_factor.made_optional")


@transaction.atomic
def remove(person: Person, actor: Person | None) -> None:
    """Remove the second factor of someone who has lost both the app and the recovery codes."""
    if person == actor:
        raise Refused("Change your own second factor under Profile.")
    if not Authenticator.objects.filter(user=person).delete()[0]:
        raise Refused(f"{person} has no second factor.")
    audit.record(actor, "second_factor.removed", person=person)
    body = "An organiser has removed your second factor. If you didn't ask for that, tell them at once.\n"
    mail.send([person.email], "Your second factor was removed", body)


def _authenticator_id(person: Person) -> int | None:
    apps = Authenticator.objects.filter(user=person, type=Authenticator.Type.TOTP)
    key: int | None = apps.values_list("pk", flat=True).first()
    return key
