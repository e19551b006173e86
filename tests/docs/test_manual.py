"""The manual's commands are run by tests, what it names exists, and its links lead somewhere."""

import argparse
import ast
import json
import re

import pytest

from portal.cli.main import parser
from tests.support import manual
from tests.support.manual import CHECKOUT, FENCED, FILES, PAGES

NOT_RUN = {
    "apt-get install": "It changes the machine's packages.",
    "useradd --system": "It adds an account to the machine.",
    "runuser -l postgres": "It changes the machine's own PostgreSQL.",
    "pg_conftool": "It changes the machine's own PostgreSQL.",
    "editor": "It needs a person.",
    "systemctl": "The tests boot no systemd. They run the units' commands themselves.",
    "certbot": "It needs a public name and a real CA.",
    "scripts/build-debian-tree": "It downloads a whole Debian.",
    "scripts/real-kernel": "It boots a virtual machine, and is itself a run of tests.",
    "GRIDCHALLENGE_CONDOR_TREE=": "It needs that tree, and is itself a run of tests.",
    "GRIDCHALLENGE_SLURM_TREE=": "It needs that tree, and is itself a run of tests.",
}
SOURCE_FOLDERS = ("accounts", "deploy", "portal", "scripts", "templates", "testbed", "tests")
SOURCE_PATH = rf"(?:{'|'.join(SOURCE_FOLDERS)})/[\w./*-]*"
each_page = pytest.mark.parametrize("page", PAGES)


def taken_by_tests():
    for path in [*CHECKOUT.glob("tests/**/test_*.py"), *CHECKOUT.glob("tests/support/**/*.py")]:
        if "manual." in (source := path.read_text()):
            for call in ast.walk(ast.parse(source)):
                name = ast.unparse(call.func) if isinstance(call, ast.Call) else ""
                if name in ("manual.section", "manual.command"):
                    page, which = map(ast.literal_eval, call.args)
                    found = getattr(manual, call.func.attr)(page, which)
                    yield from ((page, line) for line in (found if isinstance(found, list) else [found]))


def test_every_fenced_command_is_run_by_a_test():
    left = {(page, line) for page in PAGES for _, line in manual.fenced(page)} - set(taken_by_tests())
    assert sorted(one for one in left if not one[1].startswith(tuple(NOT_RUN))) == []
    assert [start for start in NOT_RUN if not any(line.startswith(start) for _, line in left)] == []


@each_page
def test_no_block_hides_its_commands(page):
    text = PAGES[page].read_text()
    assert {kind for kind, _ in FENCED.findall(text)} <= {
        "sh",
        "console",
        "c",
        "python",
        "json",
        "toml",
        "text",
    }
    assert re.findall(r"\n\n {4}.*|\n +```.*", FENCED.sub("", text)) == []


def below(command):
    groups = [action for action in command._actions if isinstance(action, argparse._SubParsersAction)]
    return groups[0].choices if groups else {}


def synopses(page):
    """`gridchallenge ...` in prose, and the first column of a table that is headed `gridchallenge …`."""
    yield from (span for span in manual.spans(page) if re.fullmatch(r"gridchallenge [^…]+", span))
    for start, rows in re.findall(
        r"^\| `(gridchallenge.*) …` \|.*\n((?:\|.*\n)+)", PAGES[page].read_text(), re.M
    ):
        for cell in re.findall(r"^\| ([^|]*)", rows, re.MULTILINE):
            spans = re.findall(r"`([^`]+)`", cell)
            yield from (f"{start} {spans[0].split()[0] if span[0] == '-' else ''} {span}" for span in spans)


@each_page
def test_commands_in_prose_and_tables_exist_with_their_options(page):
    top = parser()
    for synopsis in synopses(page):
        command, words = top, synopsis.split()[1:]
        while below(command) and words and words[0].islower():
            assert words[0] in below(command), synopsis
            command = below(command)[words.pop(0)]
        commands = [command, *below(command).values()]
        for option in re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(words).partition("-- ")[0]):
            assert any(option in one._option_string_actions for one in commands), synopsis


@pytest.mark.parametrize(("page", "name"), [("practice.md", "run"), ("interactive.md", "shell")])
def test_a_table_of_options_is_true_and_whole(page, name):
    text, pattern = PAGES[page].read_text(), r"(?<![\w-])--?[a-z][\w-]*"
    listed = re.findall(pattern, " ".join(re.findall(r"^\| (`-[^|]*)", text, re.MULTILINE)))
    command = below(parser())[name]
    assert listed
    assert set(listed) <= set(command._option_string_actions)
    named = {*re.findall(pattern, text), "--help", "--event"}
    assert [a.dest for a in command._actions if a.option_strings and not named & set(a.option_strings)] == []


def test_every_command_is_in_the_manual():
    named = [line for page in PAGES for line in [*synopses(page), *manual.fenced(page)]]
    words = set(re.findall(r"(?:gridchallenge|portal) +([a-z-]+)", str(named)))
    assert set(below(parser())) - words == set()


@each_page
def test_routes_exist(page):
    paths = json.loads((CHECKOUT / "docs/openapi.json").read_text())["paths"]
    routes = {(m.upper(), re.sub(r"\{\w+\}", "*", path)) for path, methods in paths.items() for m in methods}
    for span in manual.spans(page):
        if found := re.match(r"(GET|POST|PUT|PATCH|DELETE) (?:/api/v1/)?([^ ?]+)", span):
            assert (found[1], f"/api/v1/{re.sub('[A-Z]+', '*', found[2])}") in routes


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_and_benchmarks_exist(page):
    path = PAGES[page]
    text = path.read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", text)):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
    for name in re.findall(r"scripts/bench ([a-z]+)", text):
        assert (CHECKOUT / f"tests/benchmarks/{name}.py").exists()


@each_page
def test_source_paths_exist(page):
    """Also those in fenced blocks. A path that doesn't start at the repository's root is not seen."""
    named = re.findall(rf"(?<![\w./~-]){SOURCE_PATH}", PAGES[page].read_text())
    assert [name for name in named if not any(CHECKOUT.glob(name.rstrip("./")))] == []


@each_page
def test_names_are_in_the_files_that_are_given_for_them(page):
    """As in "`Work` in `accounts/core/work.py`"."""
    named = re.findall(rf"`([\w.]+)`\s+in\s+`({SOURCE_PATH})`", PAGES[page].read_text())
    for name, path in named:
        if (CHECKOUT / path).is_file():
            assert set(name.split(".")) <= set(re.findall(r"\w+", (CHECKOUT / path).read_text())), name


def test_developers_pages_give_source_files_by_their_whole_paths():
    """So that test_source_paths_exist sees them."""
    spans = [span for page in FILES if page.parent.name == "development" for span in manual.spans(page.name)]
    files = [span for span in spans if re.fullmatch(r"[\w/]+\.(py|html)", span)]
    assert files
    assert [name for name in files if not (CHECKOUT / name).exists()] == []


def test_pages_that_the_source_cites_exist():
    folders = [CHECKOUT / folder for folder in SOURCE_FOLDERS]
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    for path in [CHECKOUT / "CHANGELOG.md", *(path for path in files if path.suffix != ".pyc")]:
        for page, anchor in re.findall(rb"\b(docs/[\w/-]+\.md)#?([\w-]*)", path.read_bytes()):
            cited = CHECKOUT / page.decode()
            assert cited.exists(), path
            assert not anchor or anchor.decode() in anchors(cited), path


def test_the_readme_leads_to_every_page():
    readme = PAGES["README.md"].read_text()
    assert [page.name for page in FILES if f"({page.relative_to(CHECKOUT)})" not in readme] == ["README.md"]


def test_no_two_pages_share_a_file_name():
    """Tests name a page without its folder."""
    assert len(PAGES) == len(FILES)
