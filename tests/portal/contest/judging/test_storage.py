import errno
import io
import tarfile
from types import SimpleNamespace

import pytest

from portal.contest.models import storage


@pytest.fixture(autouse=True)
def empty_store(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path


def test_only_the_portals_own_files_may_use_the_disk_reserve(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=10**12, free=10**6))
    with pytest.raises(OSError, match=f"Errno {errno.ENOSPC}"):
        storage.Incoming.of(io.BytesIO(b"an upload")).store()
    assert storage.path(storage.store(b"a note")).read_bytes() == b"a note"


def test_a_stored_entry_that_is_damaged_or_missing_is_unreadable():
    with tarfile.open(fileobj=io.BytesIO(), mode="w") as bundle:
        for digest, cause in ((storage.store(b"PK\3\4"), "damaged"), ("0" * 64, "No such file")):
            with pytest.raises(storage.UnreadableEntry, match=cause):
                storage.add_entry(bundle, "entry", digest, "entry.zip")
