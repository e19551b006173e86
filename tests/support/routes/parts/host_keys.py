"""Who may use these routes. See the package's docstring."""

from tests.support.routes.rules import MANAGERS

PAGES = {}
API = {"DELETE sites/<name>/host-key": MANAGERS}


def add_objects(world):
    return {}
