"""Who may use these routes. See the package's docstring."""

PAGES = {}
API = {}


def add_objects(world):
    return {}
