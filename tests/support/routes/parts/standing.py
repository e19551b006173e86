"""Who may use these routes. See the package's docstring."""

from tests.support.routes.rules import ANYONE, ORGANISER, each, page

PAGES = each(page(ANYONE), "standing standing-csv") | each(page(ORGANISER), "gradebook gradebook-csv")
API = {"GET standing": ANYONE, "GET results/gradebook": ORGANISER, "GET results/gradebook.csv": ORGANISER}


def add_objects(world):
    return {}
