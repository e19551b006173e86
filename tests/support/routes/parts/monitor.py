"""Who may use these routes. See the package's docstring."""

from tests.support.routes.rules import LOGGED_IN, OWNER, STAFF, action, page

PAGES = {
    "submission-graph": page(OWNER | STAFF),
    "task-graph": page(LOGGED_IN),
    "task-graph-piece": action(LOGGED_IN),
}
API = {"GET submissions/<int:number>/graph": OWNER | STAFF}


def add_objects(world):
    return {}
