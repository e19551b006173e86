import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("testbed", "0013_job_gpus"),
    ]

    operations = [
        migrations.AddField(
            model_name="site",
            name="key_type",
            field=models.CharField(
                choices=[("ed25519", "Ed25519"), ("ecdsa", "ECDSA"), ("rsa", "RSA")],
                default="ed25519",
                help_text="Choose another if the site refuses Ed25519, as under a FIPS policy.",
                max_length=8,
                verbose_name="type of the portal's keys",
            ),
        ),
        migrations.AddField(
            model_name="site",
            name="mpi_launcher",
            field=models.CharField(
                blank=True,
                choices=[
                    ("hydra", "Hydra's mpiexec (MPICH, Intel MPI, MVAPICH)"),
                    ("openmpi", "Open MPI's mpiexec"),
                    ("srun-pmix", "srun --mpi=pmix"),
                ],
                help_text="If none is chosen, each job recognises the MPI by its mpiexec.",
                max_length=16,
                verbose_name="MPI launcher",
            ),
        ),
        migrations.AddField(
            model_name="site",
            name="queries_per_minute",
            field=models.PositiveIntegerField(
                default=12,
                help_text="The most that the portal asks of the scheduler. With fewer, it notices changes later.",
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(12),
                ],
                verbose_name="scheduler queries a minute",
            ),
        ),
        migrations.AddField(
            model_name="site",
            name="variables",
            field=models.TextField(
                blank=True,
                help_text="Further variables that builds and runs get, one on each line, as MKLROOT or CRAY_*.",
            ),
        ),
    ]
