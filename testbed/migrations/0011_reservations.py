from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("testbed", "0010_drop_parts")]

    operations = [
        migrations.RemoveConstraint("hold", "one_hold_per_booking_and_site"),
        migrations.RemoveConstraint("hold", "a_hold_has_nodes"),
        migrations.RenameModel("Hold", "Reservation"),
        migrations.RenameField("reservation", "reservation", "name"),
        migrations.AlterField(
            "reservation",
            "booking",
            models.ForeignKey("testbed.booking", models.CASCADE, related_name="reservations"),
        ),
        migrations.AlterField(
            "reservation",
            "site",
            models.ForeignKey("testbed.site", models.CASCADE, related_name="reservations"),
        ),
        migrations.AddConstraint(
            "reservation",
            models.UniqueConstraint(fields=("booking", "site"), name="one_reservation_per_booking_and_site"),
        ),
        migrations.AddConstraint(
            "reservation",
            models.CheckConstraint(condition=models.Q(nodes__gt=0), name="a_reservation_has_nodes"),
        ),
        migrations.AlterField("site", "scheduler", models.CharField(default="fork", max_length=16)),
    ]
