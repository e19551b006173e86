"""What participants are shown of a problem's package."""

import html
import re

import pytest
from django.utils.html import strip_tags

from portal.contest.formats.problems.packages import zip_files
from portal.contest.organising.forms import PackageForm
from tests.support import rich_problem
from tests.support.contest import Contest, hours
from tests.support.free_routine import file
from tests.support.rich_problem import FILES

PLAIN = rich_problem.MANIFEST.partition("[shape]")[0]


@pytest.fixture
def contest(event, organiser, client):
    contest = Contest(event, organiser)
    client.force_login(contest.person("Ada"))
    return contest


def page_of(contest, client, changes):
    rich_problem.install(contest.problem, FILES | {name: text.encode() for name, text in changes.items()})
    return client.get(contest.problem.get_absolute_url()).text


def words(page):
    return " ".join(html.unescape(strip_tags(re.sub("<(t[dh]|d[dt]|p)\\b", r" <\1", page))).split())


def test_the_page_has_the_cases_the_score_and_the_harness(contest, client):
    text = words(page_of(contest, client, {}))
    for expected in (
        "small Input n64 1 process on 1 node with 1 CPU 10 s 1024 MB 0.000524288 1",
        "large Input ranked 1 process on 1 node with 2 CPUs 30 s 2048 MB 2.5 3",
        "the weighted geometric mean of the cases' median times",
        "score, in GFLOP/s,",
        "Hand in kernel.c.",
        "Your kernel.c, alone or in a zip or tar archive.",
        "The harness reports the time",
        "OMP_PROC_BIND=<close>",
        "It has the statement and the harness.",
    ):
        assert expected in text


def test_a_harness_may_have_the_program_to_start_from(contest, client):
    page = page_of(contest, client, {"harness/kernel.c": "int kernel(void) { return 0; }"})
    assert "It has the statement, the harness and a program to start from." in page


def test_a_plain_problem_has_a_plain_page(contest, client):
    text = words(client.get(contest.problem.get_absolute_url()).text)
    assert "Timed cases" not in text
    assert "How an entry is run" not in text
    assert "a sample input with its answer, a program to start from and a check to run" in text
    assert "It has the statement. " in words(page_of(contest, client, {"problem.toml": PLAIN}))


def test_the_page_has_the_languages_and_the_way_of_input_and_output(contest, client):
    manifest = f'languages = ["python", "c"]\n{PLAIN}[inputs]\nstdin = true\noutput_file = "out"'
    text = words(page_of(contest, client, {"problem.toml": manifest}))
    assert "Languages C or Python Called as solve OUTPUT < INPUT" in text
    assert "The whole run is timed" in text
    assert "One .c or .py file" in text
    assert "Cargo" not in text


def test_only_the_statements_images_are_sent(contest, client):
    page = page_of(contest, client, {"statement.md": rich_problem.STATEMENT + "![Code](reference.c)"})
    [address] = re.findall(r'<img src="([^"]*/images/[^"]*)"', page)
    image = client.get(address)
    assert (image.content, image["Content-Type"]) == (rich_problem.SVG, "image/svg+xml")
    assert image["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
    for path in ("figures/unused.svg", "reference.c", "figures/../reference.c", "problem.toml"):
        assert client.get(contest.url("problem-image", "objects", path)).status_code == 404


def test_an_image_is_as_hidden_as_its_statement(contest, client):
    rich_problem.install(contest.problem)
    address = contest.url("problem-image", "objects", "figures/two blocks.svg")
    contest.event.problems.update(is_open=False)
    assert client.get(address).status_code == 404
    contest.event.problems.update(is_open=True)
    contest.event.starts_at = hours(1)
    contest.event.save()
    assert client.get(address).status_code == 403
    client.force_login(contest.organiser)
    assert client.get(address).status_code == 200


def test_only_organisers_hear_of_a_formula_that_cannot_be_read(contest, client):
    changes = {"statement.md": r"![Gone](gone.png) $\nosuch$"}
    assert r"Gone $\nosuch$" in (page := page_of(contest, client, changes))
    assert "shown as typed" not in page
    client.force_login(contest.organiser)
    assert "shown as typed" in page_of(contest, client, changes)


def test_an_upload_gets_all_its_mistakes_including_a_missing_image():
    files = FILES | {
        "statement.md": b"![](gone.png)",
        "problem.toml": f"{PLAIN}[limits]\nsecond = 1".encode(),
    }
    form = PackageForm({}, {"package": file("objects.zip", zip_files(files))})
    assert form.errors["package"] == [
        "problem.toml: 'limits.second' is not a setting. Did you mean seconds?",
        "statement.md: the image 'gone.png' is not in the package.",
    ]
