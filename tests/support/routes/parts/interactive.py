"""Who may use these routes. See the package's docstring."""

from tests.support.routes.browsing import Json
from tests.support.routes.rules import MANAGERS, PARTICIPANTS, form

PAGES = {"site-interactive": form(MANAGERS)}
API = {
    "GET me/sites/<name>/interactive": PARTICIPANTS,
    "GET sites/<name>/interactive": MANAGERS,
    "PUT sites/<name>/interactive": MANAGERS,
}
API_VALUES = {"PUT sites/<name>/interactive": lambda world: Json(place="anywhere")}


def add_objects(world):
    return {}
