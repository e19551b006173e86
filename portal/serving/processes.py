"""The command lines of the portal's three kinds of process, for `serve` and for systemd."""

import sys

PYTHON = [sys.executable, "-P", "-m"]  # -P: a folder called `portal` where we were started is not ours.
CELERY = [*PYTHON, "celery", "--quiet", "--app"]


def web(address: str) -> list[str]:
    settings = "python:portal.serving.gunicorn_settings"
    return [*PYTHON, "gunicorn", "portal.wsgi", "--config", settings, f"--bind={address}"]


def worker() -> list[str]:
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    return [*CELERY, "portal.celery", "worker", "--pool=threads", *quiet]


def beat() -> list[str]:
    return [*CELERY, "portal.serving.beat", "beat", "--scheduler=celery.beat:Scheduler"]  # It keeps no file.
