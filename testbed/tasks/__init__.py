from testbed.tasks import health, provisioning, reservations, spanning


def sweep() -> None:
    provisioning.sweep()
    health.sweep()
    reservations.sweep()
    spanning.sweep()
