"""Who may use these routes. See the package's docstring."""

from portal.contest.formats.points import Scheme
from portal.contest.models import PointsScheme
from tests.support.routes.browsing import Json
from tests.support.routes.rules import ANYONE, ORGANISER, REGISTERED, STAFF, form, page

PAGES = {
    "my-points": page(REGISTERED),
    "team-points": page(STAFF),
    "setup-points": form(ORGANISER),
    "progress": form(STAFF),
}
API = {
    "GET points": REGISTERED,
    "GET problems/<name>/points": ANYONE,
    "PUT problems/<name>/points": ORGANISER,
    "POST problems/<name>/points/preview": ORGANISER,
}
API_VALUES = dict.fromkeys(
    ("PUT problems/<name>/points", "POST problems/<name>/points/preview"),
    lambda world: Json(rules=[{"form": "right", "points": 3}]),
)


def add_objects(world):
    scheme = Scheme(rules=[{"form": "proportional", "to": "best", "points": 10}])
    PointsScheme.objects.get_or_create(problem=world.problem, defaults={"stored": scheme.stored()})
    return {}
