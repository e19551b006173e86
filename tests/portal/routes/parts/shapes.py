"""Who may use these routes. See the package's docstring."""

from tests.portal.routes.rules import LOGGED_IN

PAGES = {}
API = {"GET job-types": LOGGED_IN}


def add_objects(world):
    return {}
