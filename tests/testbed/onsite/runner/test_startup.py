import os
import tempfile
import time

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


def test_a_folder_of_this_node_goes_as_soon_as_its_runner_has(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with startup.work_folder(tmp_path) as running:
        killed, elsewhere = running.with_name(f"{running.name}0"), tmp_path / "gridchallenge-runner-n2-a"
        for folder in (running, killed, elsewhere):
            folder.mkdir(exist_ok=True)
            os.utime(folder, (time.time() - 3600,) * 2)
        with startup.work_folder(tmp_path) as work:
            assert set(tmp_path.iterdir()) == {running, elsewhere, work}


def test_the_folder_is_not_where_other_jobs_sandboxes_would_see_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (last_resort := tmp_path / "run").mkdir()
    with startup.work_folder(last_resort, [str(tmp_path.parent), "/var"]) as work:
        assert work.parent == last_resort
