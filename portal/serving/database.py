"""Brings the embedded portal's database up to date."""

from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder


def migrate() -> None:
    if set(connection.introspection.table_names()) <= {MigrationRecorder.Migration._meta.db_table}:
        create_tables()
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def create_tables() -> None:
    """Replaying the migrations takes ten times as long, and a test checks that the result is the same."""
    recorder = MigrationRecorder(connection)
    recorder.ensure_schema()
    with connection.schema_editor() as editor:  # One transaction, so a first start can be interrupted.
        for model in apps.get_models():
            if model._meta.managed and not model._meta.proxy:
                editor.create_model(model)
        for app_label, name in MigrationLoader(None).disk_migrations:
            recorder.record_applied(app_label, name)
