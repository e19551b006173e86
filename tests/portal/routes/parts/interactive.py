"""Who may use these routes. See the package's docstring."""

from tests.portal.routes.rules import MANAGERS, PARTICIPANTS, form

PAGES = {"site-interactive": form(MANAGERS)}
API = {
    "GET me/sites/<name>/interactive": PARTICIPANTS,
    "GET sites/<name>/interactive": MANAGERS,
    "POST sites/<name>/interactive": MANAGERS,
}


def add_objects(world):
    return {}
