"""Validation, in the real sandbox, of small problems that can or can't tell right from wrong."""

import io
import json
import subprocess
import sys

import pytest

from portal.contest.formats.problems.packages import read_package, skeleton, zip_files
from testbed.connection import zipapps
from tests.support.sites.runner import SYSTEM

pytestmark = pytest.mark.slow
SKELETON = {name: content.decode() for name, content in skeleton("small").items()}
SKELETON["generate.py"] = SKELETON["generate.py"].replace("500_000, 1_000_000", "2000, 2000")
CHECK = "import sys\nanswer, output = (open(path, 'rb').read().split() for path in sys.argv[2:])\n"
MAIN = "#include <stdio.h>\nint main(int argc, char **argv) {{ {} return 0; }}"


def checker(condition):
    return {"check.py": f"{CHECK}sys.exit(0 if {condition} else 42)"}


def changed(name, old, new):
    assert old in SKELETON[name]
    return {name: SKELETON[name].replace(old, new)}


def validate(folder, changes, waive=()):
    files = SKELETON | changes
    files["problem.toml"] += f"\n[validation]\nwaive = {json.dumps(list(waive))}\n"
    package = read_package(io.BytesIO(zip_files({name: text.encode() for name, text in files.items()})))
    for path, content in package.files.items():
        (folder / "run/problem" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "run/problem" / path).write_bytes(content)
    job = {
        "version": 1,
        "kind": "judge",
        "problem": package.manifest.model_dump(),
        "problem_hash": package.digest,
    }
    job |= {"entries": [], "seeds": ["a", "b", "c"], "gate_seed": "gates", "is_trial": True}
    (folder / "run/job.json").write_text(json.dumps(job))
    (folder / "runner.pyz").write_bytes(zipapps.build("runner"))
    subprocess.run([sys.executable, folder / "runner.pyz", "run", folder / "run"], check=True, env=SYSTEM)
    return json.loads((folder / "run/result.json").read_text())


NO_SEED = changed("generate.py", "sys.stdin.read().strip()", "1")
FAULTY = {
    "accepts everything": (changed("check.py", "sys.exit(main())", "main()"), "accepted garbage"),
    "compares a prefix": (checker("all(a == b for a, b in zip(answer, output))"), "accepted an empty output"),
    "checks only the form": (checker("len(output) == 1 and output[0].isdigit()"), "answer to another input"),
    "lets nan through": (
        checker("len(output) == 1 and not abs(float(output[0]) - float(answer[0])) > 0.5"),
        "accepted nan",
    ),
    "crashes on garbage": (checker("int(output[0]) == int(answer[0])"), "It was given garbage"),
    "prints nothing": ({"reference.c": MAIN.format("")}, "printed nothing on any ranked input"),
    "prints a constant": ({"reference.c": MAIN.format('puts("7");')}, "Every input has the same answer"),
    "stale sample": ({"kit/sample.answer": "99\n"}, "doesn't give what kit/sample.answer says"),
    "ignores its seed": (NO_SEED, "same ranked input from two seeds"),
    "ignores its seed for the time": (
        changed("generate.py", "sys.stdin.read().strip()", ""),
        "two different",
    ),
    "links a file of the package": (
        changed("problem.toml", '["-lm"]', '["harness.c"]') | {"harness.c": "int helper;"},
        "An entry doesn't build",
    ),
}


@pytest.mark.parametrize(("changes", "cause"), FAULTY.values(), ids=FAULTY)
def test_a_problem_that_cannot_tell_right_from_wrong_fails(tmp_path, changes, cause):
    fault = validate(tmp_path, changes)["fault"]
    assert (fault["kind"], cause in fault["message"]) == ("problem", True), fault


def test_a_reference_may_include_its_neighbours_and_a_gate_may_have_an_empty_answer(tmp_path):
    body = 'int count; if (fscanf(fopen(argv[1], "r"), "%d", &count) == 1 && count) { SHOW }'
    show = '#define SHOW puts(count > 10 ? "yes" : "no");\n'
    changes = {"reference.c": '#include "show.h"\n' + MAIN.format(body), "show.h": show}
    result = validate(tmp_path, changes | {"kit/sample.answer": "no\n"})
    assert (result["fault"], result["reference"]["has_one_answer"]) == (None, True)


def test_a_check_can_be_waived(tmp_path):
    assert validate(tmp_path, NO_SEED | {"kit/sample.answer": "99\n"}, ["seeds", "sample"])["fault"] is None
