"""Who may use these routes. See the package's docstring."""

from tests.support.routes.rules import LOGGED_IN

PAGES = {}
API = {"GET job-types": LOGGED_IN}


def add_objects(world):
    return {}
