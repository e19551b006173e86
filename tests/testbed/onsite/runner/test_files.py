import stat

import pytest

from testbed.onsite.runner.faults import Fault
from testbed.onsite.runner.host import files

FILE, LINK = stat.S_IFREG | 0o644, stat.S_IFLNK | 0o777


@pytest.mark.parametrize("path", ["../escaped", "link/escaped", "{outside}/escaped", "..", "link"])
def test_a_builds_files_are_never_written_outside_its_folder(tmp_path, path):
    members = [("link", LINK, bytes(tmp_path)), (path.format(outside=tmp_path), FILE, b"x")]
    with pytest.raises((Fault, FileExistsError)):
        files.write_tree(tmp_path / "built", members)
    assert [found.name for found in tmp_path.iterdir()] == ["built"]


def test_a_build_keeps_only_its_execute_bit(tmp_path):
    files.write_tree(tmp_path / "built", [("solve", stat.S_IFREG | 0o6777, b"x")])
    assert stat.S_IMODE((tmp_path / "built/solve").stat().st_mode) == 0o700
