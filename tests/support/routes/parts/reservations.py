"""Who may use these routes. See the package's docstring."""

from datetime import timedelta

from django.utils import timezone

from testbed.bookings import bookings
from tests.support.routes.browsing import Json
from tests.support.routes.rules import (
    ANY_MANAGER,
    MANAGERS,
    ORGANISER,
    OWNER,
    PARTICIPANTS,
    REGISTERED,
    action,
    form,
)

PAGES = {
    "bookings": form(REGISTERED | ANY_MANAGER, writes=PARTICIPANTS),
    "booking-cancel": action(OWNER | MANAGERS),
    "booking-rules": form(ORGANISER),
    "site-bookings": form(MANAGERS),
}
API = {
    "GET calendar": REGISTERED | ANY_MANAGER,
    "GET bookings": REGISTERED | ANY_MANAGER,
    "GET bookings/earliest": PARTICIPANTS,
    "POST bookings": PARTICIPANTS,
    "DELETE bookings/<int:number>": OWNER | MANAGERS,
    "PATCH bookings/rules": ORGANISER,
    "PATCH sites/<name>/bookings": MANAGERS,
}
API_VALUES = {
    "GET bookings/earliest": lambda world: {"nodes": "beta", "minutes": "10"},
    "POST bookings": lambda world: Json(nodes={"beta": 1}, minutes=10),
    "PATCH bookings/rules": lambda world: Json(),
    "PATCH sites/<name>/bookings": lambda world: Json(),
}


def add_objects(world):
    start = timezone.now() + timedelta(days=5)
    return {"bookings/": bookings.book(world.owner, world.event, {world.site.name: 1}, 30, start).pk}
