import errno
import io
import random
import subprocess

import pytest

from portal.server.errors import CommandError
from portal.server.operations import backup_keys, encryption
from portal.workflows.next_steps import operating
from tests.support import factories

CONTENT = random.Random(1).randbytes(300_000)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture
def sealed(tmp_path):
    with (tmp_path / "sealed").open("wb") as file:
        encrypt(file, tmp_path)
    return tmp_path / "sealed"


def encrypt(file, data):
    with encryption.encrypting(file, encryption.recipients(data)) as plain:
        plain.write(CONTENT)


def opened(path, key=None):
    encryption.decrypt(path, plain := io.BytesIO(), key)
    return plain.getvalue()


class SmallDisk(io.BytesIO):
    def __init__(self, room):
        super().__init__()
        self.room = room

    def write(self, data):
        if self.tell() + len(data) > self.room:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(data)


def test_a_disk_that_fills_at_any_point_is_named(sealed, tmp_path):
    for room in (0, 100_000, len(CONTENT) - 1):
        with pytest.raises(OSError, match="No space left"):
            encryption.decrypt(sealed, SmallDisk(room), None)
    for room in (0, 100_000, len(CONTENT)):
        with pytest.raises(OSError, match="No space left"):
            encrypt(SmallDisk(room), tmp_path)


def test_a_file_that_is_cut_anywhere_is_refused(sealed):
    whole = sealed.read_bytes()
    last_chunk = len(CONTENT) % 65536 + 16
    for length in (30, 170, 100_000, len(whole) - last_chunk, len(whole) - 1):
        sealed.write_bytes(whole[:length])
        with pytest.raises(CommandError, match="damaged or cut short"):
            opened(sealed)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_opens_however_it_was_saved_again(sealed, tmp_path, encoding):
    lines = backup_keys.left_here(tmp_path).read_text().splitlines()
    for text in ("\r\n".join(lines), f"\n  {lines[-1]} \n\n"):
        (tmp_path / "key").write_bytes(text.encode(encoding))
        assert opened(sealed, tmp_path / "key") == CONTENT


def test_the_operators_own_keys_are_used_and_a_wrong_one_is_named(sealed, tmp_path):
    keys = [tmp_path / "ann", tmp_path / "bo"]
    for key in keys:
        subprocess.run(["age-keygen", "-o", key], check=True, capture_output=True)
    public = b"".join(subprocess.check_output(["age-keygen", "-y", key]) for key in keys)
    for key, cause in {
        keys[0]: "not made for the key",
        sealed: "not a backup's key",
        tmp_path / "x": "read",
    }.items():
        with pytest.raises(CommandError, match=cause):
            opened(sealed, key)
    (tmp_path / encryption.RECIPIENTS).write_bytes(b"# Ann and Bo\n" + public)
    with sealed.open("wb") as file:
        encrypt(file, tmp_path)
    assert [opened(sealed, key) for key in keys] == [CONTENT] * 2


@pytest.mark.parametrize("content", ["", "# Nobody\n", "AGE-SECRET-KEY-1ABC\n"])
def test_no_valid_recipient_never_means_no_encryption(sealed, tmp_path, content):
    (tmp_path / encryption.RECIPIENTS).write_text(content)
    with pytest.raises(CommandError, match="has to be a public key"):
        encryption.recipients(tmp_path)


def test_organisers_are_reminded_until_the_key_has_gone(event, organiser, tmp_path, settings):
    settings.DATA_DIR = tmp_path
    (tmp_path / "config").touch()  # So that there is no home to write in.
    encryption.recipients(tmp_path)
    (key,) = tmp_path.glob(".backup-key-*.txt")
    assert [str(key) in step.detail for step in operating.steps(organiser, event)] == [True]
    assert not list(operating.steps(factories.participant(event), event))
    key.unlink()
    assert not list(operating.steps(organiser, event))
