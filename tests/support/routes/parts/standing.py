"""Who may use these routes. See the package's docstring."""

from tests.support.routes.rules import ANYONE, each, page

PAGES = each(page(ANYONE), "standing standing-csv")
API = {"GET standing": ANYONE}


def add_objects(world):
    return {}
