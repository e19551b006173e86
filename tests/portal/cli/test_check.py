import json
import os
import subprocess
import sys

import pytest

from portal.cli.main import main
from tests.support.credentials.cases import INPUTS, cases
from tests.support.credentials.pki import issue

KINDS = {"ssh-keys": "key", "dns": "dn", "rosters": "roster", "sites": "sites"}


@pytest.mark.parametrize(("path", "case"), [case for folder in KINDS for case in cases(folder)])
def test_every_sample_gives_its_expected_answer(path, case, capsys):
    status = main(["check", KINDS[path.parent.name], str(path), "--json"])
    answer = json.loads(capsys.readouterr().out)
    assert (answer["result"], status) == (case["result"], int(case["result"] != "accept"))
    assert answer["message"]
    assert answer.get("fingerprints", []) == case.get("fingerprints", [])
    assert answer.get("dn") == case.get("dn")
    for name in case.keys() & {"people", "sites"}:
        assert [{field: each[field] for field in case[name][0]} for each in answer[name]] == case[name]


def test_a_rosters_problems_are_listed_by_row(tmp_path, capsys):
    (tmp_path / "roster.csv").write_text("name,email\nAnn,ann@example.org\nBo,bo\n")
    assert main(["check", "roster", str(tmp_path / "roster.csv")]) == 1
    assert capsys.readouterr().out.splitlines() == [
        "refuse: Found 1 person, and 1 problem.",
        "  Ann  ann@example.org",
        "Row 3: 'bo' is not a valid email address.",
    ]


@pytest.mark.parametrize("kind", KINDS.values())
def test_a_private_key_is_refused_and_not_printed(kind, tmp_path, capsys):
    secret = issue("CN=A").key_pem
    (tmp_path / "key").write_bytes(secret)
    assert main(["check", kind, str(tmp_path / "key")]) == 1
    printed = "".join(capsys.readouterr())
    assert printed.startswith("refuse")
    assert not any(line[:20] in printed for line in secret.decode().splitlines())


def test_a_missing_file_is_an_error(tmp_path, capsys):
    assert main(["check", "key", str(tmp_path / "absent.pub")]) == 1
    assert "No such file" in capsys.readouterr().err


def test_it_reads_standard_input_in_an_ascii_locale_without_django():
    script = """
import sys
from portal.cli.main import main
status = main(["check", "roster", "-"])
import accounts.formats.credentials.keys, accounts.formats.certificates.subjects, testbed.formats.catalogue
assert not {"django", "celery"} & sys.modules.keys()
sys.exit(status)
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=(INPUTS / "rosters" / "plain.csv").read_bytes(),
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        capture_output=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert b"hanako@example.org" in done.stdout
