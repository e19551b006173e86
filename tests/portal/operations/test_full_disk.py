import contextlib
import os
from pathlib import Path

import pytest

from tests.support.portal import COMMAND, RunningPortal

ON_A_SMALL_DISK = 'mkdir -p data; mount -t tmpfs -o size=16m,mode=700 small data; mkdir data/tmp; exec "$@"'


@pytest.mark.slow
def test_a_full_disk_refuses_an_upload_and_acknowledges_nothing(tmp_path):
    as_root = ["--map-root-user"] if os.geteuid() else []  # Root would lose its way to PostgreSQL's socket.
    command = ("unshare", *as_root, "--mount", "sh", "-ec", ON_A_SMALL_DISK, "sh", *COMMAND)
    env = {"TMPDIR": str(tmp_path / "data/tmp")}
    with RunningPortal(tmp_path, "demo", "--sites", "0", command=command, env=env) as portal:
        portal.command, portal.data = COMMAND, Path(f"/proc/{portal.process.pid}/root{portal.data}")
        portal.env["TMPDIR"] = str(tmp_path)
        sizes = {"small.c": 0, "medium.c": 1_000_000, "large.c": 5_000_000}  # The last goes through TMPDIR.
        for name, size in sizes.items():
            (tmp_path / name).write_text(f"int main(void) {{}} // {'x' * size}\n")
        with open(portal.data / "filler", "wb", buffering=0) as filler:
            for name in sizes:
                with contextlib.suppress(OSError):
                    while True:
                        filler.write(bytes(4096))
                refused = portal.run("submit", name)
                assert refused.returncode == 1
                assert "disk is full" in refused.stderr or "No space left" in refused.stderr, refused.stderr
        os.unlink(portal.data / "filler")
        assert portal.json("submissions")["submissions"] == []
        for name in sizes:
            assert not portal.json("submit", name)["repeated"]
