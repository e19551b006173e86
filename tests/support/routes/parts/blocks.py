"""Who may use these routes. See the package's docstring."""

from tests.support.routes.browsing import Json
from tests.support.routes.rules import MANAGERS, form, page

PAGES = {"site-blocks": page(MANAGERS), "site-block-settings": form(MANAGERS)}
API = {"GET sites/<name>/blocks": MANAGERS, "PATCH sites/<name>/blocks": MANAGERS}
API_VALUES = {"PATCH sites/<name>/blocks": lambda world: Json()}


def add_objects(world):
    return {}
