"""Who may use these routes. See the package's docstring."""

from tests.portal.routes.rules import MANAGERS, form, page

PAGES = {"site-blocks": page(MANAGERS), "site-block-settings": form(MANAGERS)}
API = {"GET sites/<name>/blocks": MANAGERS, "POST sites/<name>/blocks": MANAGERS}


def add_objects(world):
    return {}
