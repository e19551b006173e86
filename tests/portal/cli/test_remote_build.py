"""The command that `gridchallenge build` sends to a site, run here."""

import os
import subprocess

import pytest

from portal.cli.sites import remote_build
from portal.server.errors import CommandError


def test_several_sources_are_built_with_the_sites_compilers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "main.c").write_text("int other(void); int main(void) { return other() + FROM_SITE; }")
    (tmp_path / "an other.cpp").write_text('extern "C" int other() { return FROM_PROBLEM; }')
    (tmp_path / "gen.c").write_text("int main(void) {}")
    names = remote_build._sources(None)
    line = remote_build._command(names, {"cpp": ["-DFROM_PROBLEM=3"]}, mpi=False, optimise=False)
    subprocess.run(["sh", "-c", line], env=os.environ | {"CC": "gcc -DFROM_SITE=4"}, check=True)
    assert subprocess.run("./solve").returncode == 7
    (tmp_path / "second.c").write_text("int main(void) { return 2; }")
    with pytest.raises(CommandError, match="choose with --file"):
        remote_build._sources(None)
