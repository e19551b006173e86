"""Batch usage is summed without listing the same old jobs again. sacct is a stand-in here."""

from datetime import UTC, datetime
from types import SimpleNamespace

from testbed.onsite.agent.activity import usage

HOUR, NOW = 3600, 1_800_000_000


def test_each_job_counts_once_and_only_recent_ones_are_listed(tmp_path, monkeypatch):
    jobs, starts = {"old": (NOW - 9 * HOUR, 100), "edge": (NOW - HOUR, 20), "running": (None, 3)}, []

    def sacct(argv, **_):
        start = datetime.fromisoformat(argv[-1].removeprefix("--starttime=")).replace(tzinfo=UTC).timestamp()
        starts.append(start)
        listed = [(end, used) for end, used in jobs.values() if end is None or end >= start]
        return SimpleNamespace(
            ok=True, output="".join(f"ada|{end or 'Unknown'}|{used}\n" for end, used in listed)
        )

    def total(now):
        monkeypatch.setattr(usage, "time", SimpleNamespace(**vars(usage.time) | {"time": lambda: now}))
        return usage._batch_seconds(SimpleNamespace(scheduler="slurm"), ["ada"])["ada"]

    monkeypatch.setattr(usage.system, "run", sacct)
    monkeypatch.setattr(usage, "FILE", str(tmp_path / "usage.json"))
    assert [total(NOW), total(NOW + 1), total(NOW + 1)] == [123] * 3
    jobs["running"] = (NOW + HOUR, 4)
    assert [total(NOW + 5 * HOUR), total(NOW + 6 * HOUR)] == [124] * 2
    assert starts[-1] == NOW + 4 * HOUR - 1
    (tmp_path / "usage.json").write_text("[")
    assert total(NOW + 7 * HOUR) == 124
