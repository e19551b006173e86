"""Who may use these routes. See the package's docstring."""

from tests.support.routes.browsing import Json
from tests.support.routes.rules import ANYONE, LOGGED_IN, ORGANISER, STAFF, action, form, page

PAGES = {
    "dates": form(ORGANISER),
    "rulings": form(STAFF),
    "extension-withdraw": action(STAFF),
    "calendar": page(ANYONE),
}
API = {
    "GET late-notice": LOGGED_IN,
    "PATCH problems/<name>": ORGANISER,
    **dict.fromkeys(("GET extensions", "POST extensions", "DELETE extensions/<int:number>"), STAFF),
}
API_VALUES = {
    "PATCH problems/<name>": lambda world: Json({"due_at": world.event.phases.first().closes_at.isoformat()})
}


def add_objects(world):
    return {}
