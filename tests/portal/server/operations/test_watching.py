"""/healthz, /metrics, the log and the worker's lanes."""

import contextlib
import logging
import os
import time

import pytest
from django.db import OperationalError, connection
from django.urls import reverse
from prometheus_client.parser import text_string_to_metric_families

from accounts.core import concurrency, mail, work
from accounts.models import OutgoingMail
from portal import tasks
from portal.server.operations import heartbeat, logs
from testbed.models import Health
from tests.support.contest import Contest
from tests.support.sites import rig

SECRET = "Zm9vYmFyLXNlY3JldC12YWx1ZQ"


def test_health_follows_the_heartbeat(client, db, settings):
    tasks.run_periodic_tasks()
    assert client.get("/healthz").json()["ok"]
    os.utime(settings.DATA_DIR / "pulse", (0, time.time() - heartbeat.MAX_AGE_SECONDS - 1))
    answer = client.get("/healthz")
    assert answer.status_code == 503
    assert answer.json()["checks"] == {"database": True, "background_work": False, "disk": True}


def test_health_names_a_dead_database(client, db):
    def fail(*_):
        raise OperationalError

    with connection.execute_wrapper(fail):
        answer = client.get("/healthz")
    assert (answer.status_code, answer.json()["checks"]["database"]) == (503, False)


@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer wrong", "Bearer é"])
def test_metrics_need_the_token(client, organiser, header):
    client.force_login(organiser)
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 401


def test_metrics_count_what_waits(client, event, organiser, settings):
    contest = Contest(event, organiser)
    contest.send(contest.person("Ada"))
    token = (settings.DATA_DIR / "keys/metrics-token").read_text()
    text = client.get("/metrics", headers={"Authorization": f"Bearer {token}"}).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    found = {
        (sample.name.removeprefix("gridchallenge_"), *sample.labels.values()): sample.value
        for sample in samples
    }
    assert found["submissions", "waiting"] == 1
    assert found["site_maintenance", "alpha"] == 0
    assert found["work_late_seconds", "contest.judge"] > 0
    assert sum(value for key, value in found.items() if key[:2] == ("site_state", "alpha")) == 1


@pytest.mark.parametrize(
    "text",
    [
        reverse("first-start", args=[SECRET]),
        reverse("invitation", args=[f"1:{SECRET}"]),
        reverse("address-change", args=[SECRET]),
        reverse("account_confirm_email", args=[SECRET]),
        reverse("account_reset_password_from_key", args=["1", SECRET]),
        f"/accounts/oidc/sso/login/callback/?state=1&code={SECRET}",
        f"Authorization: Bearer {SECRET}",
        f"gc_{SECRET}",
        f"postgres://portal:a@{SECRET}@db/portal",
        f"redis://:{SECRET}@localhost",
        f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n-----END",
    ],
)
def test_the_log_hides_secrets_in_messages_and_tracebacks(text):
    (formatter,) = {
        h.formatter for h in logging.getLogger().handlers if isinstance(h.formatter, logs.Formatter)
    }
    failure = (ValueError, ValueError(text), None)
    line = formatter.format(logging.LogRecord("any", logging.ERROR, "", 0, "Failed: %s", (text,), failure))
    assert SECRET not in line
    assert line.count("[hidden]") >= 2


def test_hanging_sites_leave_threads_for_mail_and_judging(worker):
    site = rig.record()
    work.schedule_now(Health.objects.filter(site=site))
    mail.send(["ada@example.org"], "Hello", "Text")
    with contextlib.ExitStack() as hanging:
        taken = 0
        while hanging.enter_context(concurrency.thread_of("sites")):
            taken += 1
        assert taken < concurrency.THREADS - concurrency.LIMITS["mail"] - concurrency.LIMITS["judging"]
        with work.claim(Health, site.health.pk) as lease:
            assert lease is None
        worker.run()
        assert not OutgoingMail.objects.exists()
    with work.claim(Health, site.health.pk) as lease:
        assert lease, "The row that found its group full is still due."
