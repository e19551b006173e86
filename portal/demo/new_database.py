"""Spares a new demo the replay of every migration, which would be half of its first start."""

from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from portal.server.serving import data_folder


def create_tables() -> None:
    """Give an empty SQLite database the models' tables, and record the migrations as applied."""
    data_folder.load_django()
    if connection.vendor != "sqlite" or connection.introspection.table_names():
        return
    migrations = MigrationLoader(None).disk_migrations
    replaced = {key for migration in migrations.values() for key in migration.replaces}
    row = MigrationRecorder.Migration
    with connection.schema_editor() as editor:  # One transaction, so an interrupted start leaves nothing.
        editor.create_model(row)
        for model in apps.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        row.objects.bulk_create(row(app=app, name=name) for app, name in sorted({*migrations, *replaced}))
