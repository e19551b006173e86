import ast
import hashlib
import io
import re
import subprocess
import sys
import zipfile

import pytest

from portal.contest.formats.kits import starter_kit
from portal.contest.formats.local_check import running
from portal.contest.formats.problems.packages import bundled, read_package
from testbed.onsite.runner.clock import clock
from tests.support import doubling, smaller_packages
from tests.support.entries.packing import zip_of

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'


def unpacked(package, tmp_path):
    zipfile.ZipFile(io.BytesIO(starter_kit(package))).extractall(tmp_path)
    return tmp_path / package.name


def changed(old, new):
    files = bundled()["objects"].files
    manifest = files["problem.toml"].decode()
    assert old in manifest
    return read_package(io.BytesIO(zip_of(files | {"problem.toml": manifest.replace(old, new)})))


def try_it(kit, *arguments):
    command = [sys.executable, "-I", "-S", "try.py", *arguments]
    result = subprocess.run(command, cwd=kit, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return result.returncode, result.stdout


@pytest.fixture
def kit(tmp_path):
    return unpacked(bundled()["objects"], tmp_path / "my downloads")


def follow_readme(kit):
    commands = re.search(r"```sh\n(.*?)```", (kit / "README.md").read_text(), re.DOTALL)[1]
    return subprocess.check_output(["sh", "-ec", commands], cwd=kit, text=True)


@pytest.mark.parametrize("name", [name for name, package in bundled().items() if not package.job_shape.gpus])
@pytest.mark.slow
def test_the_readme_commands_work(name, tmp_path):
    package = smaller_packages.objects_grid(600) if name == "objects-grid" else bundled()[name]
    tried = re.findall(r"^(\S+) +right, in", follow_readme(unpacked(package, tmp_path)), re.MULTILINE)
    cases = [case.label for case in package.manifest.cases if not case.data]
    assert tried == ["sample", *package.manifest.inputs.gate, *cases]


@pytest.mark.parametrize("package", bundled().values(), ids=bundled())
def test_no_fast_solution_is_given_away(package):
    kit = zipfile.ZipFile(io.BytesIO(starter_kit(package)))
    everything = b"".join(map(kit.read, kit.namelist()))
    for secret in (package.files[package.manifest.programs.reference], *package.samples().values()):
        assert secret not in everything


def test_the_generator_and_checker_are_private_unless_listed(tmp_path):
    kit = unpacked(changed('include = ["generate.c", "check.py"]', ""), tmp_path)
    assert {path.name for path in kit.iterdir()} == {
        *("README.md", "statement.md", "try.py", "try.json", "try.lib"),
        *("sample.pbm", "sample.answer", "slow.c"),
    }
    assert try_it(kit, "slow.c")[0] == 0


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("a.py", "print(-1)", "wrong: printed '-1', and the answer is"),
        ("a.py", "pass", "wrong: printed nothing"),
        ("a.py", "raise ValueError('oh dear')", "ValueError: oh dear"),
        ("a.c", "#include <signal.h>\nint main(void) { raise(SIGSEGV); }", "crashed: Segmentation fault"),
        ("a.c", "not C", "The build failed"),
        ("a.f90", "print *, -1\nend", "wrong: printed '-1'"),
        (
            "A.java",
            "package a.b; class A { public static void main(String[] x) { System.out.println(-1); } }",
            "wrong: printed '-1'",
        ),
        ("a.go", "func main() {}", "Send one .c"),
    ],
)
def test_a_failure_is_explained(kit, name, source, message):
    (kit / name).write_text(source)
    status, output = try_it(kit, name)
    assert status == 1
    assert message in output


def test_an_endless_program_is_stopped(tmp_path):
    kit = unpacked(changed("\nseconds = 10", "\nseconds = 0.2"), tmp_path)
    (kit / "a.py").write_text("import time; time.sleep(1000)")
    assert "stopped at the time limit of 0.2 s" in try_it(kit, "a.py")[1]


def test_a_failing_input_is_saved_and_can_be_made_again(kit):
    (kit / "a.py").write_text(f"print({(kit / 'sample.answer').read_text()})")
    again = try_it(kit, "a.py")[1].split("add: ")[1].split()
    saved = (kit / "failed-image.pbm").read_bytes()
    (kit / "failed-image.pbm").unlink()
    assert try_it(kit, "a.py", *again)[0] == 1
    assert (kit / "failed-image.pbm").read_bytes() == saved


def test_a_folder_is_built_with_make(kit):
    (kit / "mine").mkdir()
    (kit / "mine/Makefile").write_text("solve:\n\tcc -o solve ../slow.c\n")
    assert "The build failed" in try_it(kit, "mine")[1]  # The judge would not get that file.
    (kit / "mine/Makefile").write_text("solve:\n\tcc -o solve slow.c\n")
    (kit / "mine/slow.c").write_bytes((kit / "slow.c").read_bytes())
    status, output = try_it(kit, "mine", "--only", "spiral")
    assert status == 0
    assert re.search(r"spiral +right", output)


def test_the_local_check_builds_and_runs_as_the_sites_do(kit):
    assert running.STACK_BYTES == clock.MAX_STACK
    deep = 'int main() { volatile char big[32 << 20]; big[0] = 0; __builtin_puts("0"); return big[0]; }'
    (kit / "deep.c").write_text(deep)
    assert "All right." in try_it(kit, "deep.c", "--only", "empty")[1]


def test_copies_are_started_as_the_judge_does(tmp_path):
    kit = unpacked(changed('type = "single"\ncount = 1', 'type = "multiple"\ncount = 2'), tmp_path)
    assert "2 processes on 1 node" in (kit / "README.md").read_text()
    (kit / "ranks.py").write_text("import os; print(os.environ['GRIDCHALLENGE_RANK'], end='/')")
    assert "printed '0/1/'" in try_it(kit, "ranks.py")[1]


def test_what_try_py_imports_is_written_for_python_3_9(kit):
    library = zipfile.ZipFile(kit / "try.lib")
    assert "webencodings/LICENSE" in library.namelist()
    for name in library.namelist():
        if name.endswith(".py"):
            text = library.read(name).decode()
            ast.parse(text, feature_version=(3, 9))
            assert " | None" not in text or "from __future__ import annotations" in text, name


def doubling_kit(tmp_path, settings, files=None, **options):
    return unpacked(doubling.write(tmp_path / "package", settings, files, **options), tmp_path)


def test_a_harness_builds_and_times_the_file_that_is_handed_in(tmp_path):
    kit = doubling_kit(tmp_path, doubling.WITH_HARNESS, doubling.HARNESS_FILES)
    readme = (kit / "README.md").read_text()
    assert "cp start.c twice.c\npython3 try.py twice.c\n" in readme
    assert "Hand in `twice.c`." in readme
    assert "Makefile" not in readme
    status, output = try_it(kit, "start.c")
    assert status == 0, output
    assert re.search(r"made +right, in 2e-06 s, 1 Mop/s\nfixed +not tried: its data set is hidden", output)
    assert "All right." not in output
    status, output = try_it(kit, "start.c", "--case", "fixed")
    assert (status, output.splitlines()[-1]) == (1, "fixed can't be tried: its data set is hidden.")


@pytest.mark.parametrize(("reported", "message"), [("0", "no positive number"), ("1e6", "longer than")])
def test_an_impossible_time_from_the_harness_fails(tmp_path, reported, message):
    settings = doubling.WITH_HARNESS.replace('"0.000002"', f'"{reported}"')
    status, output = try_it(doubling_kit(tmp_path, settings, doubling.HARNESS_FILES), "start.c")
    assert status == 1
    assert message in output


def test_several_files_to_hand_in_start_from_the_kits_and_the_harnesss(tmp_path):
    settings = doubling.WITH_HARNESS.replace('["twice.c"]', '["twice.c", "inc/two.h"]')
    settings = settings.replace(', answers_from = "kit/start.c"', "")
    source = '#include "inc/two.h"\nlong twice(long n) { return TWO * n; }\n'
    stubs = {"harness/twice.c": source, "harness/inc/two.h": "#define TWO 2\n"}
    own = {"twice.c": "long twice(long n) { return n << 1; }\n", "inc/two.h": "\n"}
    kit = doubling_kit(tmp_path, settings, doubling.HARNESS_FILES | stubs | own, reference="twice.c")
    assert re.search(r"sample +right.*\nmade +ran in .* no answer", follow_readme(kit))


def test_each_case_has_its_shape_and_a_failed_one_stops_no_other(tmp_path):
    settings = """
    shape = {type = "multiple", cpus = 1}
    kit = {include = ["generate.c"], answers_from = "kit/slow.c"}
    case = [
        {name = "three", count = 3, cpus = 3},
        {name = "one-cpu", cpus = 1},
        {name = "vast", count = 65536, nodes = 1024, cpus = 64},
    ]
    """
    kit = doubling_kit(tmp_path, settings, {"kit/slow.c": doubling.PROGRAM + "\n"})
    (kit / "a.py").write_text(
        "import os, sys\n"
        "print('has', len(os.sched_getaffinity(0)), os.environ['OMP_NUM_THREADS'], file=sys.stderr)\n"
        "print(2 * int(open(sys.argv[1]).read()))"
    )
    status, output = try_it(kit, "a.py")
    assert status == 1
    assert re.search(r"three +wrong: printed '(\d+)\\n\1\\n\1'.*\nhas 1 1\none-cpu +right", output)
    assert re.search(r"vast +not tried: name it with --case", output)
    assert "add: --case three --seed" in output


def test_processes_at_several_sites_know_each_other_and_only_the_first_answers(tmp_path):
    kit = doubling_kit(tmp_path, "shape = {sites = 2}")
    (kit / "a.py").write_text("import os; print(21 * len(set(os.environ['GRIDCHALLENGE_PEERS'].split(','))))")
    assert try_it(kit, "a.py")[1].endswith("All right.\n")


def test_a_pool_is_tried_with_several_ranks_and_a_deal(tmp_path):
    package = smaller_packages.objects_grid(2_000_000)
    kit = unpacked(package, tmp_path)
    assert "`--ranks 3 --deal cyclic`" in " ".join((kit / "README.md").read_text().split())
    assert (kit / "sample/owners").read_text() == "0\n" * 4
    (kit / "tuned.c").write_bytes(package.samples()["tuned.c"])
    status, output = try_it(kit, "tuned.c", "--ranks", "3", "--deal", "cyclic", "--weights", "0,2,1")
    assert status == 0, output
    assert re.search(
        r"side-4500 +right.*\nside-2000000 +not tried: .* about [\d,]+ MB.*\nRight, as far", output
    )


def test_each_rank_gets_only_its_fragments_and_one_that_fails_ends_the_others(tmp_path):
    package = smaller_packages.edited(
        bundled()["objects-grid"], "problem.toml", "\nseconds = 20", "\nseconds = 900"
    )
    kit = unpacked(package, tmp_path)
    (kit / "a.py").write_text(
        "import os, sys, time\n"
        "if os.environ['GRIDCHALLENGE_RANK'] == '0': time.sleep(800)\n"
        "sys.exit(str([*sorted(os.listdir(sys.argv[1])), open(sys.argv[1] + '/owners').read().split()]))"
    )
    status, output = try_it(kit, "a.py", "--ranks", "2", "--deal", "cyclic", "--only", "full")
    assert status == 1
    assert "['1', '3', 'owners', ['0', '1', '0', '1']]" in output
    assert {path.name for path in (kit / "failed-fragments").iterdir()} == {"0", "1", "2", "3", "owners"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("objects-grid", ["--ranks", "0"], "--ranks takes 1 to 128"),
        ("objects-grid", ["--deal", "shuffled"], "'shuffled' is not a deal"),
        ("objects-grid", ["--ranks", "2", "--weights", "1,1,1"], "2 here, not 3"),
        ("objects", ["--ranks", "2"], "only for a problem with a pool"),
        ("objects", ["--deal", "cyclic"], "Only a problem with a pool"),
    ],
)
def test_a_shape_that_cannot_be_tried_is_explained(tmp_path, name, options, message):
    status, output = try_it(unpacked(bundled()[name], tmp_path), "generate.c", *options)
    assert (status, message in output) == (1, True), output


def test_public_data_sets_are_made_or_named_and_the_cases_combined(tmp_path):
    made, sent = (hashlib.sha256(content).hexdigest() for content in (b"4110\n", b"7\n"))
    settings = f"""
    kit = {{include = ["generate.c"]}}
    score = {{combine = "sum"}}
    case = [{{name = "a", data = "made"}}, {{name = "b", data = "sent"}}]
    [[data]]
    name = "made"
    sha256 = "{made}"
    size_mb = 1
    public = true
    generate = "d"
    answer = "answers/made"
    [[data]]
    name = "sent"
    sha256 = "{sent}"
    size_mb = 1
    public = true
    answer = "answers/sent"
    """
    kit = doubling_kit(tmp_path, settings, {"answers/made": "8220\n", "answers/sent": "14\n"})
    (kit / "a.py").write_text("import sys; print(2 * int(open(sys.argv[1]).read()))")
    assert re.search(r"\na +right.*\nb +not tried: .* --data sent=PATH", try_it(kit, "a.py")[1])
    assert (kit / "data/made").read_text() == "4110\n"
    (kit / "copy").write_text("7\n")
    assert re.search(
        r"\nb +right.*\n\(all\) +sum: .*\nAll right", try_it(kit, "a.py", "--data", "sent=copy")[1]
    )


def test_a_kit_has_the_images_and_nothing_of_a_hidden_data_set(tmp_path):
    secrets = [
        "1" * 64,
        "2" * 64,
        "/secret/place",
        "secret-kind",
        "secret seed",
        "secret.answer",
        "987654321",
    ]
    settings = f"""
    kit = {{include = ["generate.c"]}}
    case = [{{name = "a", data = "a"}}, {{name = "b", data = "b"}}, {{name = "c", data = "c"}}]
    data = [
        {{name = "a", sha256 = "{"1" * 64}", size_mb = 1, path = "/secret/place", answer = "secret.answer"}},
        {{name = "b", sha256 = "{"2" * 64}", size_mb = 1, generate = "secret-kind", seed = "secret seed"}},
        {{name = "c", sha256 = "{"3" * 64}", size_mb = 1, generate = "c", seed = "secret seed", public=true}},
    ]
    """
    files = {"secret.answer": "987654321", "statement.md": "![A grid](img/a.svg)", "img/a.svg": SVG}
    kit = doubling_kit(tmp_path, settings, files)
    assert (kit / "img/a.svg").read_text() == SVG
    everything = b"".join(bytes(path) + path.read_bytes() for path in kit.rglob("*") if path.is_file())
    assert [secret for secret in secrets if secret.encode() in everything] == []
