import hashlib
import re
import subprocess

import pytest

from portal.contest.formats.problems.packages import bundled
from tests.support.entries.judging import judge
from tests.support.smaller_packages import edited

PROBLEM = "stations"
PACKAGE = bundled()[PROBLEM]
[DATA] = PACKAGE.manifest.data
pytestmark = pytest.mark.slow


def test_every_program_gives_the_published_answers(programs):
    statement = [block.encode() for block in re.findall(r"```\n(.*?)```", PACKAGE.statement, re.DOTALL)]
    for given, answer in (statement, (PACKAGE.files["kit/sample.txt"], PACKAGE.files["kit/sample.answer"])):
        assert set(programs.outputs(given).values()) == {answer}


@pytest.mark.parametrize("kind", PACKAGE.manifest.inputs.gate)
def test_the_programs_agree_on_the_gates(programs, kind):
    given = programs.generate(kind, "a seed")
    assert re.fullmatch(rb"(?:[A-Za-z]{1,32};-?\d\d?\.\d\n)++", given)
    assert len(set(programs.outputs(given).values())) == 1


def test_the_data_set_has_its_checksum_and_its_stored_answer(programs, tmp_path):
    given = programs.generate(DATA.generate, f"{DATA.seed}\n")
    assert (hashlib.sha256(given).hexdigest(), -(-len(given) // 2**20)) == (DATA.sha256, DATA.size_mb)
    assert given.count(b"\n") == PACKAGE.manifest.cases[0].work * 10**6
    (path := tmp_path / "readings").write_bytes(given)
    printed = subprocess.check_output([*programs.command("samples/tuned.c"), path])
    path.unlink()
    assert printed == PACKAGE.files[DATA.answer]


def test_a_smaller_data_set_validates_and_is_judged_by_its_stored_answer(programs, tmp_path):
    given = programs.generate("edges", DATA.seed)
    package = edited(PACKAGE, "problem.toml", r'generate = ".*"', 'generate = "edges"')
    package = edited(package, "problem.toml", r"gate = .*", "")
    package = edited(package, "problem.toml", DATA.sha256, hashlib.sha256(given).hexdigest())
    package = edited(package, DATA.answer, r"(?s).+", programs.outputs(given)["kit/start.py"].decode())
    assert judge(package, {}, tmp_path / "validation") == {}
    uploads = {"tuned.c": PACKAGE.samples()["tuned.c"], "zero.py": b"print(0)"}
    assert judge(package, uploads, tmp_path / "entries") == {"tuned.c": "accepted", "zero.py": "wrong_answer"}
