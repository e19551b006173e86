"""The manual's commands are ones that the program takes, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from portal.cli.main import parser

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def commands(page):
    for language, block in FENCED.findall(page.read_text()):
        if language in ("sh", "console"):
            lines = block.replace("\\\n", " ")
            yield from re.findall(r"^(?:\$ )?(?:\S*/)?(?:gridchallenge|portal) (.*)", lines, re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("command", sorted({command for page in PAGES for command in commands(page)}))
def test_a_command_is_understood(command):
    words = shlex.split(re.split(r" [>|&]", command)[0], comments=True)
    words = words[: words.index("--") + 2] if "--" in words else words
    assert parser().parse_args(words).run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_scripts_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", text)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
    for name in re.findall(r"scripts/bench ([a-z]+)", text):
        assert (ROOT / f"tests/benchmarks/{name}.py").exists()


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
