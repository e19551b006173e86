"""Who may use these routes. See the package's docstring."""

from tests.support.routes.browsing import Json
from tests.support.routes.rules import ORGANISER, form

PAGES = {"setup-problem-sites": form(ORGANISER)}
API = {"PUT problem-sites": ORGANISER}
API_VALUES = {"PUT problem-sites": lambda world: Json(problem=world.problem.name, sites=[world.site.name])}


def add_objects(world):
    return {}
