import os
import tempfile

from testbed.onsite.runner import startup


def test_only_the_old_folders_of_killed_runners_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    old, running, other = (
        tmp_path / name for name in ("gridchallenge-runner-old", "gridchallenge-runner-running", "other")
    )
    for folder in (old, running, other):
        (folder / "inside").mkdir(parents=True)
    link = tmp_path / "gridchallenge-runner-link"
    link.symlink_to(other)
    for path in (old, other, link):
        os.utime(path, (0, 0), follow_symlinks=False)
    with startup.work_folder(tmp_path) as work:
        assert set(tmp_path.iterdir()) == {running, other, link, work}
    assert (other / "inside").exists()
