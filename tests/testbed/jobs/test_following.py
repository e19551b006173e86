"""Live files, on a real fork site."""

import pytest

from testbed.formats.job_specs import ProbeSpec
from testbed.jobs import following, quick_poll
from testbed.lab import SiteSpec
from tests.support.sites import rig

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("worker")]
TALK = """[ ! -e job.sh ] || {
  printf 'one\\377\\n' >output.log; ln -s /etc/passwd link; mkfifo pipe
  until [ -e reply ]; do sleep .1; done
  cat reply >>output.log; head -c 2000000 /dev/zero | tee big.log >big.jsonl
}"""


def test_files_are_followed_to_their_end_or_cap_and_an_upload_arrives(tmp_path):
    with rig.running_lab(tmp_path, SiteSpec("alpha")) as lab:
        site = rig.assume_healthy(rig.enrol(lab, "alpha", preamble=TALK))
        names = ["output.log", "big.log", "big.jsonl", "link", "pipe", "missing", "../x"]
        job = rig.probe_job(site, spec=ProbeSpec(follow=names))
        rig.advance_until(job, lambda job: following.read(job, "output.log"))
        path = f"runs/{job.key.hex}/output.log"
        assert [quick_poll.has_grown(site, {path: size, "missing": 0}) for size in (4, 5)] == [True, False]
        with pytest.raises(ValueError, match="plain file name"):
            following.send(job, "../reply", b"")
        following.send(job, "reply", b"two")
        assert rig.finished(job).result["status"] == "done"
    whole = b"one\xff\ntwo"
    assert [following.read(job, "output.log", at) for at in range(10)] == [whole[at:] for at in range(10)]
    assert following.read(job, "big.jsonl") == bytes(2_000_000)
    assert following.read(job, "big.log") == bytes(1 << 20) + b"\n[Cut at 1 MB.]\n"
    assert following.read(job, "link") == following.read(job, "pipe") == b""
    assert not job.uploads.exists()
