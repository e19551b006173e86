from portal.contest.tasks import organising, practice, ranking, reservations, spanning  # noqa: F401 (a task)


def sweep() -> None:
    ranking.sweep()
    organising.sweep()
    practice.sweep()
    reservations.sweep()
