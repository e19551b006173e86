"""Who may use these routes. See the package's docstring."""

from tests.support import data_sets
from tests.support.free_routine import file
from tests.support.routes.rules import ANYONE, ASSISTANT, JUROR, ORGANISER, PARTICIPANTS, page

MEMBERS = PARTICIPANTS | JUROR | ASSISTANT | ORGANISER
PAGES = {"problem-data": page(MEMBERS)}
API = {
    "GET problems/<name>/data": ANYONE,
    "GET problems/<name>/data/<data_set>": MEMBERS,
    "POST problems/<name>/data/<data_set>": ORGANISER,
}
API_VALUES = {"POST problems/<name>/data/<data_set>": lambda world: {"file": file("a.txt", data_sets.PUBLIC)}}
PRIVATE = {"private-data": ORGANISER}


def add_objects(world):
    return {"/data/": "small"}
