import contextlib
import os
from pathlib import Path

import pytest

from tests.support.portal import COMMAND, RunningPortal
from tests.support.uploads import send

ON_A_SMALL_DISK = 'mkdir -p data; mount -t tmpfs -o size=16m,mode=700 small data; exec "$@"'


@pytest.mark.slow
def test_a_full_disk_refuses_an_upload_and_acknowledges_nothing(tmp_path):
    as_root = ["--map-root-user"] if os.geteuid() else []  # Root would lose its way to PostgreSQL's socket.
    command = ("unshare", *as_root, "--mount", "sh", "-ec", ON_A_SMALL_DISK, "sh", *COMMAND)
    with RunningPortal(tmp_path, "demo", "--sites", "0", command=command) as portal:
        portal.command, portal.data = COMMAND, Path(f"/proc/{portal.process.pid}/root{portal.data}")
        sizes = {"small.c": 0, "medium.c": 1_000_000, "large.c": 5_000_000}  # Each is held its own way.
        for name, size in sizes.items():
            (tmp_path / name).write_text(f"int main(void) {{}} // {'x' * size}\n")
        with open(portal.data / "filler", "wb", buffering=0) as filler:
            for name in sizes:
                with contextlib.suppress(OSError):
                    while True:
                        filler.write(bytes(4096))
                files = [("file", name, (tmp_path / name).read_bytes())]
                status, text = send(portal, "POST", "/api/v1/submissions", files)
                assert (status, "disk is full" in text) == (507, True), text
                refused = portal.run("submit", name)
                assert (refused.returncode, "disk is full" in refused.stderr) == (1, True), refused.stderr
            status, text = send(portal, "POST", "/events/demo/problems/objects/", files)
            assert (status, "<h1>The disk is full" in text) == (507, True), text
            assert portal.json("submissions")["submissions"] == []
            assert "The disk is full" in portal.output
            assert "Traceback" not in portal.output

            filler.truncate(filler.tell() - 200_000)  # What is left now is kept for the database.
            files = [("file", "small.c", (tmp_path / "small.c").read_bytes())]
            assert send(portal, "POST", "/api/v1/submissions", files)[0] == 507
        os.unlink(portal.data / "filler")
        assert portal.json("submissions")["submissions"] == []
        for name in sizes:
            assert not portal.json("submit", name)["repeated"]
