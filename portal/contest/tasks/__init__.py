from portal.contest.tasks import organising, ranking


def sweep() -> None:
    ranking.sweep()
    organising.sweep()
