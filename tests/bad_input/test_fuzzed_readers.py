"""Real inputs with pieces cut, swapped and added. Each reader answers or refuses in its own words.

FUZZ_EXAMPLES=20000 makes a longer run.
"""

import contextlib
import io
import json
import os
import random
import signal
import tarfile
import zipfile

import pytest

from accounts.formats.certificates.subjects import read_subject
from accounts.formats.credentials.errors import CredentialError
from accounts.formats.credentials.keys import read_keys
from accounts.formats.decoding import Undecodable
from accounts.formats.roster.errors import RosterError
from accounts.formats.roster.reader import read_roster
from portal.contest.formats.entries.reader import ArchiveError, read_entry
from portal.taskgraph import lines
from testbed.formats.catalogue import CatalogueError, read_catalogue
from testbed.formats.job_files import JobFileError, read_job
from testbed.onsite.agent import request
from testbed.onsite.agent.core.errors import Refusal
from tests.support.paths import INPUTS

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "300"))
HANG_CPU_SECONDS = 10
PIECES = [
    *(bytes([byte]) for byte in b"\0\xff\r\n\\\"'()<>&=/,[]{}#$"),
    *(b"9" * 5000, b"-1", b"1e999", b"NaN", b"null", b"[]", b"{}", b"\\ud800", b"\xed\xa0\x80", "²".encode()),
    *(b"\xff\xfe", b"\xff\xff\xff\x7f", b"[" * 2000, b"(" * 2000, b"<a>" * 2000, b" " * 20000, b"$(a)"),
]


def files(folder):
    return [path.read_bytes() for path in sorted((INPUTS / folder).iterdir()) if path.name != "expected.json"]


def archives():
    members = {"Makefile": b"solve: solve.c\n", "src/solve.c": b"int main(void) {}\n"}
    made = [io.BytesIO() for _ in range(5)]
    with zipfile.ZipFile(made[0], "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    for file, packing in zip(made[1:], ("", "gz", "bz2", "xz"), strict=True):
        with tarfile.open(fileobj=file, mode=f"w:{packing}") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return [file.getvalue() for file in made]


def agent_requests():
    common = {"version": 1, "installation": "one", "generation": 3}
    key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43
    account = {"name": "gcada", "state": "active", "keys": [key], "subjects": [{"dn": "/O=Grid/CN=Ada"}]}
    bodies = [{"verb": "apply", "accounts": [account]}, {"verb": "teardown", "names": ["gcada"], "id": "a"}]
    return [json.dumps(common | body).encode() for body in bodies]


def task_lines():
    events = [
        {"task": 1, "name": "a"},
        {"task": 2, "after": [1]},
        {"task": 1, "state": "running", "time": 1.5},
    ]
    return ["".join(f"{json.dumps(event)}\n" for event in events).encode()]


READERS = {
    "keys": (read_keys, CredentialError, lambda: files("ssh-keys")),
    "subjects": (read_subject, (CredentialError, Undecodable), lambda: files("dns")),
    "rosters": (read_roster, (RosterError, Undecodable), lambda: files("rosters")),
    "jobs": (read_job, (JobFileError, Undecodable), lambda: files("jobs")),
    "catalogues": (read_catalogue, (CatalogueError, Undecodable), lambda: files("sites")),
    "archives": (lambda data: read_entry("entry.zip", io.BytesIO(data)), ArchiveError, archives),
    "task lines": (lambda data: lines.read_piece(data, 0, True), lines.Unreadable, task_lines),
    "agent requests": (request.parse, Refusal, agent_requests),
}


def mutated(dice, samples):
    data = dice.choice(samples)
    for _ in range(dice.randint(1, 3)):
        start, other = dice.randint(0, len(data)), dice.choice(samples)
        borrowed = other[dice.randint(0, len(other)) :][: dice.randint(1, 80)]
        piece = dice.choice([b"", dice.randbytes(1), dice.choice(PIECES), dice.choice(PIECES), borrowed])
        data = data[:start] + piece + data[start + dice.choice([0, 1, len(piece), 20, len(data)]) :]
    return data


@contextlib.contextmanager
def no_hang():
    """Counts CPU time, so that a busy machine is not taken for a hang."""
    earlier = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("The reader hangs."))
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


@pytest.mark.parametrize("name", READERS)
def test_a_reader_answers_or_refuses(name):
    read, refusal, samples = READERS[name]
    dice, samples, reasons = random.Random(name), samples(), []
    for _ in range(EXAMPLES):
        data = mutated(dice, samples)
        try:
            with no_hang():
                read(data)
        except refusal as error:
            reasons.append(str(error))
        except Exception as error:
            error.add_note(f"On {data[:2000]!r}")
            raise
    assert len(reasons) < EXAMPLES, "Nothing got past the first check, so little was tried."
    assert all(reasons)
