"""Keeping one person off one site. accounts.people.registrations suspends them on all."""

from django.db import transaction

from accounts.core import audit, mail, work
from accounts.errors import Refused
from accounts.models import Person
from testbed.models import Provisioning, Site


@transaction.atomic
def suspend(site: Site, person: Person, actor: Person, reason: str) -> None:
    if not reason.strip():
        raise Refused("Give a reason. The person will see it.")
    details = {"reason": reason.strip(), "by_organiser": actor.is_organiser}
    if site.suspensions.get_or_create(person=person, defaults=details)[1]:
        audit.record(actor, "account.suspended", site.name, person=person)
        body = f"Your account on {site} is suspended. Your files there are kept.\n\n{reason}\n"
        mail.send([person.email], f"Your account on {site}", body)
        work.schedule_now(Provisioning.objects.filter(site=site))


@transaction.atomic
def lift(site: Site, person: Person, actor: Person) -> None:
    suspension = site.suspensions.filter(person=person).first()
    if suspension is None:
        return
    if suspension.by_organiser and not actor.is_organiser:
        raise Refused("An organiser made this suspension, so only an organiser can lift it.")
    suspension.delete()
    audit.record(actor, "account.reopened", site.name, person=person)
    mail.send([person.email], f"Your account on {site}", f"Your suspension on {site} is lifted.\n")
    work.schedule_now(Provisioning.objects.filter(site=site))
