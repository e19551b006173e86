"""What `submit FOLDER`, `run FOLDER` and try.py pack."""

import io
import subprocess
import zipfile

import pytest

from portal.contest.formats.entries import folders
from portal.contest.formats.entries.unpacking import ArchiveError


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    git(tmp_path, "init")
    (tmp_path / ".gitignore").write_text("*.dat\n/scratch\nobj/\nsecret.h\n")
    return tmp_path


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def packed(folder):
    target, said = io.BytesIO(), []
    folders.pack(folder, target, said.append)
    return sorted(zipfile.ZipFile(target).namelist()), said


def test_what_git_would_track_is_packed(repository):
    folder = repository / "hw 1"
    touch(folder, "old.c", "gone.c", "table.dat", "größe.dat", "secret.h", "obj/a.txt", "obj/kept.txt")
    git(folder, "add", "--force", "old.c", "gone.c", "table.dat", "obj/kept.txt")
    (folder / "gone.c").unlink()
    touch(folder, "new/a.c", "new/big.dat", "new/obj/a.txt", "runs/1.dat")
    names, said = packed(folder)
    assert names == ["new/", "new/a.c", "new/obj/", "obj/", "obj/kept.txt", "old.c", "runs/", "table.dat"]
    assert said == [f"{folder / 'secret.h'} is ignored by git, and is left out."]


def test_a_folder_of_only_ignored_files_gives_none(repository):
    touch(repository, "hw/a.dat")
    assert packed(repository / "hw")[0] == []


def test_hidden_files_stay_even_if_git_tracks_them(repository):
    cargo = [".cargo/config.toml", "vendor/a/.cargo-checksum.json"]
    touch(repository, ".env", ".ssh/id_rsa", ".cargo/credentials.toml", "target/CACHEDIR.TAG", *cargo)
    git(repository, "add", ".")
    assert [name for name in packed(repository)[0] if not name.endswith("/")] == cargo


def test_a_repository_inside_has_its_own_rules(repository):
    touch(repository, "lib/a.dat", "lib/a.log")
    git(repository / "lib", "init")
    (repository / "lib/.gitignore").write_text("*.log\n")
    assert packed(repository)[0] == ["lib/", "lib/a.dat"]


@pytest.mark.parametrize("name", ["scratch", "scratch/hw"])
def test_an_ignored_folder_is_packed_whole(repository, name):
    touch(repository / name, "a.c", "a.dat", ".env")
    names, (said,) = packed(repository / name)
    assert (names, said.startswith("Git ignores all of")) == (["a.c", "a.dat"], True)


def test_without_git_the_owner_is_told(repository, monkeypatch):
    touch(repository, "a.dat")
    monkeypatch.setenv("PATH", "/nowhere")
    names, (said,) = packed(repository)
    assert (names, said.startswith("Git is not installed")) == (["a.dat"], True)


def test_a_broken_repository_is_not_packed_blindly(repository):
    (repository / ".git/index").write_text("damaged")
    with pytest.raises(ArchiveError, match=r"Git can't say what it ignores.*index"):
        packed(repository)
