"""How the runner makes, finds and verifies a data set, and when it refuses one."""

import dataclasses
import errno
import hashlib
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from testbed.onsite.runner.faults import DATA_MISSING, ProblemFault, SiteFault
from testbed.onsite.runner.host import checksums, contents
from testbed.onsite.runner.job import MB, DataSet
from testbed.onsite.runner.judging import data_sets, exposure

CONTENT = b"1 2 3\n"
SENT = DataSet("big", hashlib.sha256(CONTENT).hexdigest(), 1)
GENERATED = dataclasses.replace(SENT, generate="numbers")


@pytest.fixture
def site(tmp_path):
    job = SimpleNamespace(cache_dir=tmp_path / "cache", sandbox=True, extra_paths=[])
    site = SimpleNamespace(job=job, home=job.cache_dir / "data" / SENT.sha256, stages=[], made=0)

    def place(data, output=CONTENT):
        def generate(_, sink):
            site.made += 1
            sink(output)

        return data_sets.place(job, data, generate, lambda stage, *_: site.stages.append(stage))

    site.place = place
    return site


@pytest.fixture
def in_the_open():
    """A folder with one file, which any account can reach. pytest's own folders are private."""
    with tempfile.TemporaryDirectory(dir="/tmp") as top:
        (folder := Path(top, "set")).mkdir()
        (folder / "a.txt").write_bytes(CONTENT)
        for path, mode in ((Path(top), 0o755), (folder, 0o755), (folder / "a.txt", 0o644)):
            path.chmod(mode)
        yield folder


def at(path, **settings):
    checksum = checksums.checksum(checksums.listing(path))
    return dataclasses.replace(SENT, sha256=checksum, path=str(path), **settings)


def test_a_generated_data_set_is_made_once_and_not_read_again(site, monkeypatch):
    monkeypatch.delattr(checksums, "checksum")
    assert site.place(GENERATED).path.read_bytes() == CONTENT
    assert site.place(GENERATED).path == site.home / "content"
    assert (site.made, site.stages) == (1, ["placing"])
    assert site.home.stat().st_mode & 0o077 == 0


def test_a_purged_one_is_made_again_and_a_killed_jobs_draft_is_removed(site):
    site.place(GENERATED).path.rename(site.home / "draft-1")
    assert site.place(GENERATED).path.read_bytes() == CONTENT
    assert list(site.home.glob("draft-*")) == []


def test_it_is_made_where_files_cannot_be_locked_and_another_jobs_draft_stays(site, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    site.home.mkdir(parents=True)
    (site.home / "draft-1").touch()
    assert site.place(GENERATED).path.read_bytes() == CONTENT
    assert (site.home / "draft-1").exists()


@pytest.mark.parametrize(
    ("output", "cause"),
    [(b"other", hashlib.sha256(b"other").hexdigest()), (bytes(MB + 1), "larger than its size_mb")],
    ids=["checksum", "size"],
)
def test_a_generator_that_makes_something_else_leaves_nothing(site, output, cause):
    with pytest.raises(ProblemFault, match=cause):
        site.place(GENERATED, output)
    assert os.listdir(site.home) == ["lock"]


def test_a_full_disk_is_the_sites_fault(site, monkeypatch):
    monkeypatch.setattr(contents, "DISK_RESERVE", 2**62)
    with pytest.raises(SiteFault, match="needs 1 MB"):
        site.place(GENERATED)


def test_a_sent_one_that_is_missing_or_damaged_is_asked_for_again(site):
    with pytest.raises(SiteFault, match="not on the site") as missing:
        site.place(SENT)
    (site.home / "content").write_bytes(CONTENT)
    site.place(SENT).path.rename(site.home.parent / "moved")  # The new file then has another inode.
    (site.home / "content").write_bytes(b"rotten")
    with pytest.raises(SiteFault, match="damaged") as damaged:
        site.place(SENT)
    assert missing.value.code == damaged.value.code == DATA_MISSING
    assert not (site.home / "content").exists()


def test_a_folders_checksum_covers_its_files_names_and_contents(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("sub/b", "sub.a"):
        (tmp_path / name).write_bytes(CONTENT)
    lines = f"{SENT.sha256}  sub.a\n{SENT.sha256}  sub/b\n"
    assert at(tmp_path).sha256 == hashlib.sha256(lines.encode()).hexdigest()


def test_a_path_is_verified_once_and_again_when_it_changes(site, in_the_open):
    data = at(in_the_open, public=True)
    placed = site.place(data)
    site.place(data).require_unchanged()
    assert (placed.path, site.stages) == (in_the_open, ["placing"])
    (in_the_open / "b.txt").touch()
    with pytest.raises(SiteFault, match="changed while it was in use"):
        placed.require_unchanged()
    with pytest.raises(ProblemFault, match=f"has the checksum {at(in_the_open).sha256}"):
        site.place(data)
    assert (in_the_open / "a.txt").exists()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.symlink_to("a.txt"), "extra is a link"),
        (os.mkfifo, "extra is neither a file nor a folder"),
        (lambda path: path.write_bytes(bytes(MB)), "has 2 MB, but its size_mb is 1"),
    ],
)
def test_an_unfit_folder_is_refused(site, in_the_open, spoil, cause):
    data = at(in_the_open, public=True)
    spoil(in_the_open / "extra")
    with pytest.raises(ProblemFault, match=cause):
        site.place(data)


def test_a_path_that_is_missing_is_not_something_to_send(site, tmp_path):
    with pytest.raises(SiteFault, match="No such file") as fault:
        site.place(dataclasses.replace(SENT, path=str(tmp_path / "absent")))
    assert fault.value.code == ""


@pytest.mark.parametrize("sandbox", [True, False])
@pytest.mark.parametrize(("closed", "mode"), [("a.txt", 0o600), (".", 0o700), ("..", 0o704)])
def test_a_hidden_path_is_refused_until_other_accounts_cannot_read_it(
    site, in_the_open, closed, mode, sandbox
):
    site.job.sandbox = sandbox
    in_the_open.chmod(0o711)  # A name can be guessed.
    with pytest.raises(ProblemFault, match=f"Other accounts can read .* chmod go-rwx {in_the_open}"):
        site.place(at(in_the_open))
    (in_the_open / closed).chmod(mode)
    assert site.place(at(in_the_open)).path == in_the_open


@pytest.mark.parametrize(
    ("group", "members", "attributes", "is_hidden"),
    [
        ("judge", [], [], True),
        ("users", [], [], False),
        ("judge", ["ada"], [], False),
        ("judge", [], ["system.posix_acl_access"], False),
    ],
)
def test_only_the_judges_own_group_may_read_it(
    site, in_the_open, monkeypatch, group, members, attributes, is_hidden
):
    monkeypatch.setattr("pwd.getpwuid", lambda _: SimpleNamespace(pw_name="judge"))
    monkeypatch.setattr("grp.getgrgid", lambda _: SimpleNamespace(gr_name=group, gr_mem=members))
    monkeypatch.setattr("os.listxattr", lambda _: attributes)
    (in_the_open / "a.txt").chmod(0o640)
    assert (exposure.why_exposed(site.job, checksums.listing(in_the_open)) == "") == is_hidden


@pytest.mark.parametrize("shown", ["", "set", "set/part", "link"])
def test_a_hidden_path_that_a_sandbox_shows_is_refused(site, tmp_path, shown):
    (tmp_path / "top/set/part").mkdir(parents=True)
    (tmp_path / "top/set/part/a.txt").write_bytes(CONTENT)
    (tmp_path / "top/link").symlink_to("set")
    (tmp_path / "name").symlink_to("top/set")
    data = at(tmp_path / "name")
    site.place(data)
    site.job.extra_paths = [str(tmp_path / "top" / shown)]
    with pytest.raises(ProblemFault, match=f"Every sandbox shows {site.job.extra_paths[0]},"):
        site.place(data)
    assert site.place(dataclasses.replace(data, public=True)).path == tmp_path / "top/set"


def test_a_hidden_path_in_a_system_folder_is_refused(site):
    with pytest.raises(ProblemFault, match="Every sandbox shows /usr,"):
        site.place(at(Path("/usr/bin/env"), size_mb=100))


def test_a_hidden_file_with_a_second_name_is_refused(site, tmp_path):
    (tmp_path / "one").write_bytes(CONTENT)
    os.link(tmp_path / "one", tmp_path / "two")
    with pytest.raises(ProblemFault, match="hard link"):
        site.place(at(tmp_path / "one"))


@pytest.mark.parametrize("shown", ["", "set", "set/part"])
@pytest.mark.parametrize("as_public_data", [False, True])
def test_once_placed_a_hidden_path_stops_any_job_that_would_show_it(site, tmp_path, shown, as_public_data):
    (tmp_path / "top/set/part").mkdir(parents=True)
    (tmp_path / "top/set/part/a.txt").write_bytes(CONTENT)
    site.place(data := at(tmp_path / "top/set"))
    site.job.labels, site.job.is_practice, problem = [], True, None
    exposure.require_hidden(site.job, problem)
    if as_public_data:
        other = DataSet("other", "0" * 64, 1, public=True, path=str(tmp_path / "top" / shown))
        problem = SimpleNamespace(cases=[SimpleNamespace(data=other)])
    else:
        site.job.extra_paths = [str(tmp_path / "top" / shown)]
    with pytest.raises(ProblemFault, match=f"big at {data.path} isn't hidden"):
        exposure.require_hidden(site.job, problem)
    site.place(dataclasses.replace(data, public=True))
    exposure.require_hidden(site.job, problem)
