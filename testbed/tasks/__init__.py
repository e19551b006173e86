from testbed.tasks import health, provisioning


def sweep() -> None:
    provisioning.sweep()
    health.sweep()
