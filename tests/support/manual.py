"""The manual's commands, for tests to run as they are printed.

Call `section` and `command` with literal arguments: tests/docs/test_manual.py reads the calls to see
that every fenced command is taken by some test.
"""

import functools
import re
import shlex
import subprocess
import sys

from tests.support.paths import CHECKOUT

FILES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
PAGES = {page.name: page for page in FILES}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


class Command(str):
    def given(self, values):
        """With the reader's own values in place of the page's examples."""
        line = self
        for example, value in values.items():
            assert example in line, f"{example!r} is not in: {line}"
            line = line.replace(example, str(value))
        return Command(line)

    @property
    def arguments(self):
        return shlex.split(self)[1:]

    def run(self, folder, env, *, typed="", program=(sys.executable, "-m", "portal.cli")):
        """In bash, where `gridchallenge` is `program`. It has to succeed. Gives its output."""
        script = f'gridchallenge() {{ command {shlex.join(program)} "$@"; }}\n{self}'
        options = {"capture_output": True, "text": True, "timeout": 600, "start_new_session": True}
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script], cwd=folder, env=env, input=typed, **options
        )
        assert done.returncode == 0, f"{self}\n{done.stdout}{done.stderr}"
        return done.stdout


@functools.cache
def fenced(page):
    """Each command in the page's `sh` and `console` blocks, as (heading, command), without its comment."""
    found, heading = [], ""
    for part in re.finditer(rf"{FENCED.pattern}|^#+ ([^\n]*)", PAGES[page].read_text(), FENCED.flags):
        language, block, title = part.groups()
        heading = title or heading
        if language in ("sh", "console"):
            prompt = r"\$ " if language == "console" else ""
            lines = re.findall(rf"^{prompt}(.+?)(?: +# .*)?$", re.sub(r"\\\n *", "", block), re.MULTILINE)
            found += [(heading, Command(line)) for line in lines]
    return found


def spans(page):
    """What is in backticks, in the page's prose and tables."""
    return [Command(span) for span in re.findall(r"`([^`]+)`", FENCED.sub("", PAGES[page].read_text()))]


def section(page, heading):
    """The fenced commands directly under a heading."""
    found = [line for title, line in fenced(page) if title == heading]
    assert found, f"{page} has no commands under {heading!r}"
    return found


def command(page, part):
    """The one command, fenced or else in backticks, that contains `part`."""
    found = {line for _, line in fenced(page) if part in line} or {one for one in spans(page) if part in one}
    assert len(found) == 1, f"{page} has {len(found)} commands with {part!r}"
    return found.pop()


def listing(page, language):
    (block,) = (text for kind, text in FENCED.findall(PAGES[page].read_text()) if kind == language)
    return block


def reader(home, key, env):
    """`env` for someone with that home folder and private key. ssh ignores $HOME, so it is told the key."""
    ssh = home / "bin/ssh"
    ssh.parent.mkdir(parents=True, exist_ok=True)
    options = f"-o BatchMode=yes -o IdentitiesOnly=yes -o IdentityAgent=none -i {shlex.quote(str(key))}"
    ssh.write_text(f'#!/bin/sh\nPATH="${{PATH#*:}}" exec ssh {options} "$@"\n')
    ssh.chmod(0o755)
    return env | {"HOME": str(home), "XDG_CONFIG_HOME": "", "PATH": f"{ssh.parent}:{env['PATH']}"}
