"""Who may use these routes. See the package's docstring."""

from django.utils import timezone

from portal.contest.models import storage
from portal.contest.models.practice import PracticeRules, PracticeRun
from tests.support.free_routine import file
from tests.support.routes.browsing import Json
from tests.support.routes.rules import JUROR, LOGGED_IN, ORGANISER, OWNER, action, each, form, page

PAGES = {
    "practice": page(LOGGED_IN),
    "practice-start": form(LOGGED_IN),
    "practice-rules": form(ORGANISER),
    **each(page(OWNER | ORGANISER), "practice-run practice-more practice-tasks"),
    **each(page(OWNER | JUROR | ORGANISER), "practice-output practice-source"),  # The run is evidence.
    **each(action(OWNER | ORGANISER), "practice-cancel practice-attach"),
}
API = {
    "POST runs": LOGGED_IN,
    "GET runs": LOGGED_IN,
    "GET runs/limits": LOGGED_IN,
    "PATCH runs/limits": ORGANISER,
    "GET runs/<int:number>": OWNER | ORGANISER,
    "POST runs/<int:number>/cancel": OWNER | ORGANISER,
    "PUT runs/<int:number>/evidence": OWNER,
    "DELETE runs/<int:number>/evidence": OWNER,
}
API_VALUES = {
    "POST runs": lambda world: {"file": file("solve.c", b"int main(void) { return 0; }")},
    "PATCH runs/limits": lambda world: Json(at_once=50),
}
PRIVATE = {"private-practice": OWNER | ORGANISER, "private-evidence": OWNER | JUROR | ORGANISER}


def add_objects(world):
    from tests.support.routes.world import text

    def add(words, **fields):
        return PracticeRun.objects.create(
            team=world.team,
            person=world.owner,
            site=world.site,
            file_name=text(f"{words}.c"),
            sha256=storage.store(words.encode()),
            arguments=[text(words)],
            environment={"A": text(words)},
            time_limit=10,
            memory_mb=100,
            **fields,
        )

    PracticeRules.objects.create(event=world.event, at_once=50, daily_quota=1000)
    add("private-practice")
    now, output = timezone.now(), storage.store(text("private-evidence").encode())
    ended = {"state": "done", "seconds": 0.1, "finished_at": now, "attached_at": now, "output_sha256": output}
    evidence = add("private-evidence", build_log=text("Log"), **ended)
    return {"practice/": evidence.pk, "runs/": evidence.pk}
