from portal.contest import reservations


def sweep() -> None:
    reservations.release_forfeited()
