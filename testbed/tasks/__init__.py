from testbed.tasks import blocks, health, interactive, provisioning, reservations, shapes, spanning


def sweep() -> None:
    provisioning.sweep()
    health.sweep()
    blocks.sweep()
    interactive.sweep()
    reservations.sweep()
    shapes.sweep()
    spanning.sweep()
