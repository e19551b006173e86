"""The reference has every setting of a problem, and the guide's examples are taken as they are."""

import re
import tomllib
import typing

from portal.contest.formats.problems import manifest_reading, manifests, setting_checks
from tests.support.manual import FENCED, PAGES


def test_every_setting_is_listed_with_its_default():
    text = PAGES["problem-settings.md"].read_text()
    stated = dict(re.findall(r"^\| `([\w.]+)` \| `?([^|`]*)`? \|", text, re.MULTILINE))
    for name, field in manifests.Manifest.model_fields.items():
        kind = next(iter(typing.get_args(field.annotation)), field.annotation)
        for key, setting in getattr(kind, "model_fields", {"": field}).items():
            default = stated.pop(f"{name}.{key}".rstrip("."))
            if setting.is_required():
                assert default == "required"
            elif setting.default is None:
                assert default in ("none", "the problem's")
            else:
                assert setting.default == tomllib.loads(f"x = {default}")["x"]
    assert stated == {}


def test_the_guides_examples_have_no_mistakes():
    blocks = [text for kind, text in FENCED.findall(PAGES["problem-author.md"].read_text()) if kind == "toml"]
    start = 'format = 1\nname = "a"\ntitle = "A"\n'
    programs = 'programs = {generator = "g.c", checker = "c.c", reference = "r.c"}\n'
    reading = manifest_reading.read_manifest(start + programs + "\n".join(blocks))
    assert reading.mistakes + setting_checks.mistakes(reading) == []
    assert reading.manifest.case
    assert reading.manifest.harness
