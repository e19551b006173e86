"""Who may use these routes. See the package's docstring."""

from tests.support.routes.rules import ORGANISER, form

PAGES = {"site-remove": form(ORGANISER)}
API = {"DELETE sites/<name>": ORGANISER}


def add_objects(world):
    return {}
