"""Who may use these routes. See the package's docstring."""

from tests.portal.routes.rules import ORGANISER, OWNER, page

PAGES = {"submission-graph": page(OWNER | ORGANISER)}
API = {"GET submissions/<int:number>/graph": OWNER | ORGANISER}


def add_objects(world):
    return {}
