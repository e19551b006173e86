"""Steps before an erasure, and the search for what it left."""

import subprocess
from pathlib import Path

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

from accounts.models import Event, OutgoingMail
from accounts.tasks import deliver_mail
from portal.contest.models import BoardRules


def end(published=True):
    Event.objects.update(ends_at=timezone.now())
    for event in Event.objects.all() if published else []:
        BoardRules.objects.update_or_create(event=event, defaults={"published_at": timezone.now()})


def save_mail():
    for key in OutgoingMail.objects.values_list("pk", flat=True):
        deliver_mail.run(key)


@pytest.fixture(autouse=True)
def own_folder(settings, tmp_path):
    settings.DATA_DIR, settings.MEDIA_ROOT = tmp_path, tmp_path / "uploads"
    settings.EMAIL_FILE_PATH = tmp_path / "mail"
    if connection.vendor == "sqlite":  # As most builds have it, though not Debian's.
        connection.cursor().execute("PRAGMA secure_delete = OFF")


def places_with(word, settings):
    held = {model._meta.label: repr([*model._base_manager.values()]).encode() for model in apps.get_models()}
    paths = [*settings.DATA_DIR.rglob("*")]
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        paths += database.parent.glob(f"{database.name}*")
    # In another process: closing one of SQLite's files here would drop this process's locks on it.
    found = subprocess.run(["grep", "-lisa", word, *paths], capture_output=True, text=True).stdout
    return {place for place, content in held.items() if word.encode() in content.lower()} | {*found.split()}
