import hashlib

import pytest

from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.host import contents, page_cache
from testbed.onsite.runner.host.contents import OnDisk, Spool


@pytest.fixture
def spool(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "MAX_INPUT_IN_MEMORY", 10)
    monkeypatch.setattr(contents, "MAX_OUTPUT_IN_MEMORY", 4)
    return Spool(tmp_path)


def test_a_small_input_stays_in_memory(spool, tmp_path):
    spool.write(b"0123456789")
    assert (spool.finish(), list(tmp_path.iterdir())) == (b"0123456789", [])


def test_a_large_input_goes_to_disk_for_as_long_as_it_is_needed(spool, tmp_path):
    for _ in range(7):
        spool.write(b"abc")
        assert len(spool.kept) <= 10
    assert spool.finish().path.read_bytes() == b"abc" * 7
    assert spool.digest.digest() == hashlib.sha256(b"abc" * 7).digest()
    spool.spilled = None
    assert list(tmp_path.iterdir()) == []


def test_an_input_never_fills_the_disk(spool, monkeypatch):
    monkeypatch.setattr(contents, "DISK_RESERVE", 2**60)
    with pytest.raises(SiteFault, match="doesn't fit on the disk"):
        spool.write(bytes(11))


def test_inputs_are_warm_only_if_they_fit_beside_the_run(tmp_path):
    for name, content in {"a": b"1", "empty": b"", "b": b"2"}.items():
        (tmp_path / name).write_bytes(content)
    cache, inputs = page_cache.PageCache(), [b"in memory", OnDisk(tmp_path)]
    assert (cache.prepare(inputs, 0), set(cache.held)) == ("warm", {tmp_path / "a", tmp_path / "b"})
    assert (cache.prepare(inputs, 2**60), cache.held) == ("cold", {})
    assert cache.prepare(inputs[:1], 0) == ""
