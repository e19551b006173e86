"""The command lines of the portal's three kinds of process, for `serve` and for systemd."""

import sys

PYTHON = [sys.executable, "-P", "-m"]  # -P ignores any `portal` folder in the working directory.
CELERY = [*PYTHON, "celery", "--quiet", "--app", "portal.celery"]


def web(address: str) -> list[str]:
    settings = "python:portal.server.serving.gunicorn_settings"
    return [*PYTHON, "gunicorn", "portal.wsgi", "--config", settings, f"--bind={address}"]


def worker() -> list[str]:
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    return [*CELERY, "worker", "--pool=threads", *quiet]


def beat() -> list[str]:
    return [*CELERY, "beat", "--scheduler=portal.celery:Scheduler"]  # Unlike the default, it keeps no file.
