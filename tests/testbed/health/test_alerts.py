import ssl
import subprocess
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import OutgoingMail
from testbed import tasks
from testbed.health import administration, history, monitor, webhooks
from testbed.health.checks import Check
from testbed.models import Health, Incident, Job, Monitoring, Reading, SiteMonitoring, WebhookMessage
from tests.support import factories
from tests.support.sites import rig

SEEN = {
    ".": [Check("Login", "ok", "Logged in.")],
    "D": [Check("Login", "down", "<!channel> @all & <http://a.invalid|b>", "Start sshd.", "It is off.")],
    "w": [Check("Disk", "warning", "Nearly full.", "Free some.")],
    "W": [Check("Disk", "warning", "Nearly full.", "Free some."), Check("Clock", "warning", "Slow.", "NTP.")],
}
DOWN, BACK, WARNING = "alpha is down", "alpha has recovered", "alpha has a warning"


@pytest.fixture
def site(worker, organiser):
    return rig.record()


def see(site, states):
    for state in states:
        monitor.record(rig.fresh(site).health, SEEN[state])


def subjects():
    return [mail.subject.rpartition("] ")[2] for mail in OutgoingMail.objects.order_by("pk")]


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ("....", []),
        (".D.D.w.", []),
        ("DD", [DOWN]),
        (".DDDDD.DD...", [DOWN, BACK]),
        (".wDwDw", [WARNING]),
        (".wwDDww..", [WARNING, DOWN, f"{BACK}, with a warning", BACK]),
        (".wwWwWwWWWwW", [WARNING, WARNING]),
        (".WWww", [WARNING]),
    ],
)
def test_one_alert_for_each_confirmed_change(site, states, expected):
    see(site, states)
    assert subjects() == expected


def test_alerts_go_once_to_organisers_and_that_sites_administrators(site, organiser):
    ours, theirs = factories.person(), factories.person()
    site.administrators.add(ours, organiser)
    rig.record("beta").administrators.add(theirs, organiser)
    see(site, "DD")
    mails = list(OutgoingMail.objects.all())
    assert sorted(mail.recipients for mail in mails) == sorted([[ours.email], [organiser.email]])
    assert "What to try: Start sshd." in mails[0].body
    assert "/sites/alpha/" in mails[0].body


def test_maintenance_mutes_alerts_but_not_a_fault_that_outlasts_it(site, organiser):
    now = timezone.now()
    window = site.maintenance_windows.create(starts_at=now, ends_at=now + timedelta(hours=1))
    see(site, ".DD..DD")
    assert (subjects(), site.incidents.count()) == ([], 2)
    administration.end_maintenance(window, organiser)
    see(site, "DD")
    assert subjects() == [DOWN]


@pytest.mark.parametrize("refusal", [500, 307])
def test_a_webhook_is_retried_in_order_and_gets_plain_text(site, worker, hook, refusal):
    Monitoring(pk=1, webhook=hook.url).save()
    SiteMonitoring(site=site, webhook=hook.url).save()
    hook.status = refusal
    see(site, "DD..")
    worker.run()
    assert WebhookMessage.objects.first().error == f"The webhook answered with HTTP status {refusal}."
    hook.status = 200
    worker.run_everything()
    assert [text.partition(".")[0] for text in hook.texts] == [DOWN, BACK]
    assert "&lt;!channel&gt; @\u200ball &amp; &lt;http" in hook.texts[0]
    assert not WebhookMessage.objects.exists()


def test_only_an_organiser_can_set_a_private_webhook(site, worker, hook, organiser):
    administration.save_settings(SiteMonitoring(site=site, webhook=hook.url), factories.person(), ["webhook"])
    worker.run()
    assert "private network" in WebhookMessage.objects.get().error
    assert hook.texts == []
    administration.save_settings(SiteMonitoring.of(site), organiser, ["webhook"])
    worker.run()
    assert "alerts about alpha" in hook.texts[-1]


def test_an_https_webhook_needs_a_trusted_certificate(hook, tmp_path, monkeypatch):
    request = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=hook -addext"
    subprocess.run([*request.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    hook.get_request = lambda: (context.wrap_socket(hook.socket.accept()[0], server_side=True), None)
    url = hook.url.replace("http:", "https:")
    with pytest.raises(webhooks.WebhookError, match="certificate verify failed"):
        webhooks.post(url, "first", may_be_private=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    webhooks.post(url, "second", may_be_private=True)
    assert hook.texts == ["second"]


def test_old_data_is_stale_and_holds_runs(site):
    see(site, ".")
    assert rig.fresh(site).health.takes_runs
    Health.objects.update(checked_at=timezone.now() - timedelta(minutes=5))
    health = rig.fresh(site).health
    assert (health.state, health.takes_runs) == ("stale", False)
    assert "worker or beat" in health.reason


def test_a_first_check_that_never_comes_is_stale_too(db):
    site = rig.record(host_key="ssh-ed25519 AAAA")
    Health.objects.update(due_at=timezone.now() - timedelta(minutes=5))
    assert rig.fresh(site).health.state == "stale"


def test_history_is_summed_and_pruned(site):
    see(site, "..DD")
    assert history.availability(timedelta(days=1)) == {site.pk: 50}
    kept, long_ago = Reading.objects.count(), timezone.now() - timedelta(days=400)
    Incident.objects.update(started_at=long_ago)
    site.incidents.create(state="down", started_at=long_ago, ended_at=long_ago)
    site.readings.create(start=long_ago)
    for is_test in (True, False):
        rig.recorded_job(site, wall_seconds=1, state="done", finished_at=long_ago, is_test=is_test)
    tasks.prune_history(Monitoring.get().pk)
    assert (Reading.objects.count(), Incident.objects.get().ended_at) == (kept, None)
    assert not Job.objects.get().is_test
