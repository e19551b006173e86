"""Who may use these routes. See the package's docstring."""

from tests.support.routes.browsing import Json
from tests.support.routes.rules import MANAGERS, action, form

PAGES = {
    "site-discovery": form(MANAGERS),
    "site-discovery-look": action(MANAGERS),
    "site-discovery-confirm": action(MANAGERS),
}
API = {
    "GET sites/<name>/discovery": MANAGERS,
    "POST sites/<name>/discovery": MANAGERS,
    "PATCH sites/<name>/discovery": MANAGERS,
    "POST sites/<name>/discovery/confirm": MANAGERS,
}
API_VALUES = {
    "PATCH sites/<name>/discovery": lambda world: Json(mpi_launcher="hydra"),
    "POST sites/<name>/discovery/confirm": lambda world: Json(digest="out of date"),
}


def add_objects(world):
    return {}
