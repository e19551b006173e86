"""Who may use these routes. See the package's docstring."""

from tests.support.routes.browsing import Json
from tests.support.routes.rules import ANYONE, LOGGED_IN, ORGANISER, form, page

PAGES = {"setup-problem-sites": form(ORGANISER), "routes": page(ANYONE)}
API = {"PUT problem-sites": ORGANISER, "GET routes": LOGGED_IN, "GET problems/<name>/pool": LOGGED_IN}
API_VALUES = {"PUT problem-sites": lambda world: Json(problem=world.problem.name, sites=[world.site.name])}


def add_objects(world):
    return {}
