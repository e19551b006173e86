"""This comes after the contest's migrations, whose keys know the model by its old name."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("testbed", "0011_reservations"), ("contest", "0012_board_revisions")]

    operations = [migrations.RenameModel("SpanningRun", "Run")]
