"""The largest input, made of one thing repeated, is what makes a careless pattern hang."""

import contextlib

import pytest

from accounts.formats.certificates.subjects import read_subject
from accounts.formats.credentials.errors import CredentialError
from accounts.formats.credentials.keys import read_keys
from accounts.formats.credentials.text import MAX_BYTES

UNITS = [
    "A ",
    "AAAAB ",
    " ",
    "\n",
    "\r",
    "-",
    '"',
    "\\",
    "a.",
    "> ",
    "/CN=1",
    "CN=a,",
    "/CN=a\n",
    "pty,",
    "-BEGIN ",
]


@pytest.mark.parametrize("start", ["", 'command="', "---- BEGIN SSH2 PUBLIC KEY ----\n"])
@pytest.mark.parametrize("unit", UNITS)
def test_repetition_ends_with_an_answer(start, unit):
    text = start + unit * ((MAX_BYTES - 100) // len(unit)) + "x"
    with pytest.raises(CredentialError):
        read_keys(text)
    with contextlib.suppress(CredentialError):
        assert len(read_subject(text).candidates) < 10
