from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("testbed", "0014_site_campus_settings"),
    ]

    operations = [
        migrations.AddField(
            model_name="provisioning",
            name="login_requests",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="provisioning",
            name="record_host",
            field=models.CharField(blank=True, max_length=253),
        ),
    ]
