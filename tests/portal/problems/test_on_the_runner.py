"""The bundled problems of one case and the skeleton, from upload to verdict, in the real sandbox."""

import io

import pytest

from portal.contest.formats.problems.packages import bundled, read_package, skeleton, zip_files
from tests.support import smaller_packages
from tests.support.entries.judging import judge
from tests.support.entries.packing import zip_of

pytestmark = pytest.mark.slow
# Those with several cases are judged in their own modules, at a smaller size.
PACKAGES = {name: package for name, package in bundled().items() if not package.manifest.case}
PACKAGES["objects-grid"] = smaller_packages.objects_grid()
PACKAGES["skeleton"] = read_package(io.BytesIO(zip_files(skeleton("skeleton"))))


@pytest.mark.parametrize("package", PACKAGES.values(), ids=PACKAGES)
def test_the_problem_validates(package, tmp_path):
    assert judge(package, {}, tmp_path) == {}


@pytest.mark.parametrize("package", PACKAGES.values(), ids=PACKAGES)
def test_right_entries_are_accepted_and_a_wrong_one_is_not(package, tmp_path):
    slow = (package.files.get("kit/start.c") or package.files[package.manifest.kit.answers_from]).decode()
    from_windows = {
        "Meine Lösung\\Makefile.txt".encode("cp850"): "solve:\r\n\t$(CC) -O2 -o solve lösung.c -lm\r\n",
        "Meine Lösung\\lösung.c".encode("cp850"): slow.replace("\n", "\r\n").encode("utf-16"),
    }
    right = package.samples() | {"slow.zip": zip_of(from_windows)}
    verdicts = judge(package, right | {"zero.py": b"print(0)"}, tmp_path)
    assert verdicts == dict.fromkeys(right, "accepted") | {"zero.py": "wrong_answer"}
