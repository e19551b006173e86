import os
import signal
import subprocess

import pytest
from django.core import mail as delivered

from accounts.core import mail
from accounts.models import OutgoingMail
from portal.server.operations import heartbeat, watchdog
from portal.workflows.next_steps import operating
from testbed.models import Monitoring
from tests.support.portal import RunningPortal
from tests.support.waiting import until
from tests.support.worker import hurry

STOPPED, BACK = "background work has stopped", "background work is running again"


@pytest.fixture
def watchdogs(worker, organiser, settings, tmp_path):
    """The watchdogs of two web processes."""
    settings.DATA_DIR = tmp_path
    settings.MAIL_DELIVERY_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
    return [watchdog.Watchdog(), watchdog.Watchdog()]


def check(watchdogs):
    for each in watchdogs * 2:
        each.check()
    return [message.subject.partition("portal's ")[2] for message in delivered.outbox]


def test_each_stop_and_each_recovery_is_told_once(watchdogs, worker, event, organiser, monkeypatch, tmp_path):
    posted = []
    monkeypatch.setattr("testbed.health.webhooks.post", lambda url, text, **_: posted.append(text))
    Monitoring.objects.filter(pk=Monitoring.get().pk).update(webhook="http://127.0.0.1/hook")
    assert check(watchdogs) == [], "The worker may be starting."
    monkeypatch.setattr(watchdog, "GRACE_SECONDS", 0)
    assert check(watchdogs) == check([watchdog.Watchdog()]) == [STOPPED]
    assert (delivered.outbox[0].to, len(posted)) == ([organiser.email], 1)
    assert len(list(operating.steps(organiser, event))) == 1

    heartbeat.record()
    check([watchdog.Watchdog(), *watchdogs])
    worker.run()
    assert (check(watchdogs), len(posted)) == ([STOPPED, BACK], 2)
    assert not list(operating.steps(organiser, event))
    (tmp_path / "pulse").unlink()
    assert check(watchdogs) == [STOPPED, BACK, STOPPED]


def test_the_alert_is_tried_again_and_passes_mail_to_a_crowd(watchdogs, settings, monkeypatch):
    monkeypatch.setattr(watchdog, "GRACE_SECONDS", 0)
    mail.send([f"p{number}@example.org" for number in range(50)], "News", "")
    with monkeypatch.context() as patch:
        patch.setattr(f"{settings.MAIL_DELIVERY_BACKEND}.send_messages", lambda *_: open(""))  # noqa: SIM115
        assert check(watchdogs) == []
    hurry()
    assert (check(watchdogs), OutgoingMail.objects.count()) == ([STOPPED], 50)


def test_a_healthy_portal_makes_no_query(watchdogs, django_assert_num_queries):
    heartbeat.record()
    check(watchdogs)
    with django_assert_num_queries(0):
        check(watchdogs)


@pytest.mark.slow
def test_a_real_web_server_reports_a_worker_that_hangs(tmp_path):
    def told():
        saved = "".join(path.read_text() for path in portal.data.glob("mail/*.log"))
        return saved.count(STOPPED), saved.count(BACK)

    with RunningPortal(tmp_path, "demo", "--sites", "0") as portal:
        until((portal.data / "pulse").exists, 120)
        ours = ["pgrep", "--parent", str(portal.process.pid), "--full", "portal.celery worker"]
        workers = [int(number) for number in subprocess.check_output(ours).split()]
        for number in workers:
            os.kill(number, signal.SIGSTOP)
        os.utime(portal.data / "pulse", (0, 0))  # Spares half of the wait.
        until(lambda: told() == (1, 0), 180)
        for number in workers:
            os.kill(number, signal.SIGCONT)
        until(lambda: told() == (1, 1), 180)
