"""The sample files in tests/inputs, each with its expected answer."""

import json

import pytest

from tests.support.paths import INPUTS


def cases(folder, *results):
    expected = json.loads((INPUTS / folder / "expected.json").read_text(encoding="utf-8"))
    return [
        pytest.param(INPUTS / folder / name, case, id=f"{folder}/{name}")
        for name, case in expected.items()
        if not results or case["result"] in results
    ]
