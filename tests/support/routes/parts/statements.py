"""Who may use these routes. See the package's docstring."""

from portal.contest.formats.problems import packages
from portal.contest.models import storage
from tests.support.free_routine import picture
from tests.support.routes.rules import ANYONE, OWNER, STAFF, page

PAGES = {"problem-image": page(ANYONE), "submission-compare": page(OWNER | STAFF)}
API = {"GET submissions/<int:number>/comparison": OWNER | STAFF}
API_VALUES = {"GET submissions/<int:number>/comparison": lambda world: {"with": world.other_entry.pk}}


def add_objects(world):
    from tests.support.routes.world import MARKUP

    problem = world.problem
    files = problem.package.files | {"plot.png": picture()}
    files["statement.md"] += b"\n![A plot of $n^2$](plot.png)\n"
    problem.package_file = storage.store(packages.zip_files(files))
    problem.save(update_fields=["package_file"])
    problem.versions.update(package_file=problem.package_file, digest=problem.package.digest)
    world.other_entry = world.contest.enter(world.owner, "build_failed", name=f"{MARKUP}private-entry.c")
    return {"images/": "plot.png"}
