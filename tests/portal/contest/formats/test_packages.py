import io
import zipfile

import pytest

from portal.contest.formats.problems.packages import PackageError, bundled, read_folder, read_package
from tests.support.entries.packing import tar_of, zip_of

MANIFEST = """format = 1
name = "sum"
title = "Sommé"

[programs]
generator = "generate.py"
checker = "check.py"
reference = "reference.c"
"""
FILES = {
    "problem.toml": MANIFEST.encode(),
    "statement.md": "Add the numbers, s'il vous plaît.\n".encode(),
    "generate.py": b"print(1)\n",
    "check.py": b"pass\n",
    "reference.c": b"int main(void) {}\n",
    "samples/plain.c": b"int main() {}\n",
}


def read(files, pack=zip_of):
    return read_package(io.BytesIO(pack(files)))


def refusal(files):
    with pytest.raises(PackageError) as caught:
        read(files)
    return str(caught.value)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(content)
    return folder


def test_defaults_are_filled():
    package = read(FILES)
    assert (package.name, package.title) == ("sum", "Sommé")
    assert package.statement == "Add the numbers, s'il vous plaît.\n"
    assert package.samples() == {"plain.c": b"int main() {}\n"}
    assert package.manifest.limits.model_dump() == {
        "seconds": 10,
        "memory_mb": 1024,
        "output_kb": 64,
        "processes": 128,
        "scratch_mb": 256,
        "build_seconds": 60,
        "input_mb": 1024,
        "generate_seconds": 60,
    }
    assert package.manifest.shape.model_dump() == {
        "type": "single",
        "count": 1,
        "nodes": 1,
        "cpus": 0,
        "gpus": 0,
        "network": False,
        "sites": 1,
        "pool": False,
    }
    assert package.manifest.inputs.model_dump() == {
        "ranked": "ranked",
        "gate": [],
        "sample": "sample",
        "file_name": "input.txt",
        "stdin": False,
        "output_file": "",
        "fragments": False,
    }


def test_the_digest_does_not_depend_on_packing_or_editor(tmp_path):
    wrapped = {f"sum v2/{name}": content for name, content in reversed(FILES.items())}
    windows = {name: text.decode().replace("\n", "\r\n").encode("utf-16") for name, text in FILES.items()}
    packages = [
        read(wrapped | {"__MACOSX/._x": b""}),
        read(FILES, lambda files: tar_of(files, "gz")),
        read(windows),
        read_folder(write(tmp_path, FILES | {"__pycache__/check.pyc": b"", ".git/HEAD": b""})),
        read_package(io.BytesIO(read(FILES).to_zip())),
    ]
    assert [package.files for package in packages] == [FILES] * 5
    assert {package.digest for package in packages} == {read(FILES).digest}
    assert len({package.to_zip() for package in packages}) == 1


def test_the_digest_follows_names_and_contents():
    changes = [{}, {"a": b""}, {"b": b""}, {"a": b"b"}, {"ab": b""}]
    assert len({read(FILES | change).digest for change in changes}) == len(changes)


def test_the_zip_holds_the_files_at_its_top():
    assert zipfile.ZipFile(io.BytesIO(read(FILES).to_zip())).namelist() == sorted(FILES)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("format = 1", "", "format is missing"),
        ("format = 1", "format = 2\nnovelty = 1", "newer format"),
        ("format = 1", "format = true", "format must be 1"),
        ('"sum"', '"../sum"', "name must be up to 40 small letters"),
        ('"sum"', "“sum”", "straight quotes"),
        ("format = 1", "format =\xa01", "line 1, column 9). Retype the no-break space there."),
        ('"Sommé"', '" "', "title must be one line"),
        ('"Sommé"', "Sommé", "line 3"),
        ("[programs]", "[program]", "Did you mean programs?"),
        (
            '"check.py"',
            '"Check.py"',
            "programs.checker names 'Check.py', which is not in the package. Did you",
        ),
        ('"check.py"', '"check.rb"', "programs.checker must be the name of a .c"),
        ('"check.py"', '"../check.py"', "not in the package"),
        ("[programs]", "limits = 3\n[programs]", "limits must be a section"),
    ],
)
def test_a_mistake_in_the_manifest_is_named(old, new, reason):
    assert reason in refusal(FILES | {"problem.toml": MANIFEST.replace(old, new)})


@pytest.mark.parametrize(
    ("added", "reason"),
    [
        ("[limits]\nmemory = 64", "'limits.memory' is not a setting. Did you mean memory_mb?"),
        ('[limits]\nseconds = "10"', "limits.seconds must be a number from 0.1 to 86400, not '10'"),
        ("[limits]\nseconds = nan", "limits.seconds must be"),
        ("[limits]\nprocesses = 0x" + "f" * 5000, "limits.processes must be"),
        ('[build]\nc = "-O2"', "build.c must be a list"),
        ('[build]\nc = ["-O2 -g"]', "single arguments"),
        ("[shape]\ncount = 4", "shape.count must be 1"),
        ('[shape]\ntype = "multiple"\ncount = 2\nnodes = 3', "leave a node empty"),
        ('[shape]\ntype = "mpi"\ncount = 4\ncpus = 2', "too few for 4 processes"),
        ('[shape]\ntype = "mpi"\ncount = 200', "limits.processes is too low"),
        ('[shape]\ntype = "mpi"\nsites = 2', "one process on each node"),
        ('[shape]\nnetwork = "no"', "true or false"),
        ('[shape]\ntype = "MPI"', "one of single, multiple, mpi"),
        ('[inputs]\nfile_name = "../x"', "plain file name"),
        ('[inputs]\ngate = ["--help"]', "inputs.gate must be"),
        ("x = " + "[" * 5000, "limit of 100 levels"),
        ('[kit]\ninclude = ["reference.c"]', "would give the reference solution to participants"),
        ('[kit]\nanswers_from = "reference.c"', "must name a program in kit/"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_setting_is_named(added, reason):
    assert reason in refusal(FILES | {"problem.toml": MANIFEST + added})


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"statement.md": b" \n"}, "is empty"),
        ({"statement.md": b"%PDF-1.7"}, "not plain text"),
        ({"../x": b""}, "leads outside"),
        ({"kit/start.c": FILES["reference.c"]}, "'start.c' would give the reference solution"),
        ({"kit/try.py": b""}, "two files called 'try.py'"),
        ({"kit/sample.txt": b"1"}, "kit/sample.txt and kit/sample.answer go together"),
        ({f"data/{number}": b"" for number in range(1000)}, "limit of 1,000 files"),
        ({"big": bytes(50 * 1024 * 1024)}, "limit of 50 MB"),
    ],
)
def test_a_bad_file_is_named(change, reason):
    assert reason in refusal(FILES | change)


def test_an_archive_needs_exactly_one_manifest():
    assert "has no problem.toml" in refusal({"a.c": b"x"})
    assert "one problem at a time" in refusal({"a/problem.toml": b"", "b/problem.toml": b""})
    with pytest.raises(PackageError, match="not a zip or tar archive"):
        read_package(io.BytesIO(MANIFEST.encode()))


def test_a_folder_needs_a_manifest_and_no_links(tmp_path):
    with pytest.raises(PackageError, match=r"it has no problem\.toml"):
        read_folder(tmp_path)
    (write(tmp_path, FILES) / "loop").symlink_to(tmp_path)
    with pytest.raises(PackageError, match="'loop' is a link"):
        read_folder(tmp_path)


def test_object_counting_is_bundled_with_its_samples():
    assert set(bundled()["objects"].samples()) >= {"plain.c", "tuned.c", "openmp.c"}


def test_a_statement_in_a_code_page_is_not_guessed_at(tmp_path):
    files = FILES | {"statement.md": "Add them.\nOldřich\n".encode("cp1250")}
    with pytest.raises(PackageError, match=r"'statement.md': Line 2 is not UTF-8 text.*--encoding"):
        read(files)
    assert read_folder(write(tmp_path, files), "windows-1250").statement == "Add them.\nOldřich\n"
