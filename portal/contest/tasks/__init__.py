from portal.contest.tasks import organising, practice, ranking, reservations, spanning


def sweep() -> None:
    ranking.sweep()
    organising.sweep()
    practice.sweep()
    reservations.sweep()
    spanning.sweep()
