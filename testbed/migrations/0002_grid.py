from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("testbed", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="alone",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="job",
            name="count",
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AddField(
            model_name="job",
            name="job_type",
            field=models.CharField(default="single", max_length=10),
        ),
        migrations.AddField(
            model_name="job",
            name="node_count",
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AddField(
            model_name="job",
            name="party",
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.AddField(
            model_name="job",
            name="reservation",
            field=models.CharField(blank=True, max_length=100),
        ),
    ]
