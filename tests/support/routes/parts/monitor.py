"""Who may use these routes. See the package's docstring."""

from tests.support.routes.rules import LOGGED_IN, ORGANISER, OWNER, action, page

PAGES = {
    "submission-graph": page(OWNER | ORGANISER),
    "task-graph": page(LOGGED_IN),
    "task-graph-piece": action(LOGGED_IN),
}
API = {"GET submissions/<int:number>/graph": OWNER | ORGANISER}


def add_objects(world):
    return {}
