import contextlib
import socket

from django.db import transaction

from accounts.core import mail, work
from accounts.models import OutgoingMail
from tests.support.people import post, text


def saved(settings):
    return "".join(path.read_text() for path in settings.EMAIL_FILE_PATH.glob("*"))


def test_mail_is_saved_once_for_each_recipient(worker, settings):
    mail.send(["a@example.org", "b@example.org", "a@example.org"], "Hi\nBcc: c@example.org", "こんにちは")
    worker.run()
    worker.run_everything()
    lines = saved(settings).splitlines()
    assert sorted(line for line in lines if line.startswith(("To:", "Bcc:"))) == [
        "To: a@example.org",
        "To: b@example.org",
    ]
    assert lines.count("こんにちは") == 2
    assert not OutgoingMail.objects.exists()


def test_a_change_that_is_rolled_back_sends_nothing():
    with contextlib.suppress(KeyError), transaction.atomic():
        mail.send(["a@example.org"], "Hi", "Body")
        raise KeyError
    assert not OutgoingMail.objects.exists()


def test_a_mail_server_that_is_down_loses_nothing(worker, settings, office, event):
    working = settings.MAIL_DELIVERY_BACKEND
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
        settings.EMAIL_HOST, settings.EMAIL_PORT = closed.getsockname()
        settings.MAIL_DELIVERY_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        mail.send(["a@example.org"], "Hi", "A secret link")
        for _ in range(work.MAX_DELIVERY_ATTEMPTS + 2):
            worker.run_everything()
    assert OutgoingMail.objects.values_list("attempts", "due_at").get() == (work.MAX_DELIVERY_ATTEMPTS, None)
    assert "Look at undelivered mail" in text(office.get("/"))
    page = text(office.get("/outbox/"))
    assert "Connection refused" in page
    assert "secret link" not in page

    settings.MAIL_DELIVERY_BACKEND = working
    post(office, "/outbox/")
    worker.run()
    assert "A secret link" in saved(settings)
