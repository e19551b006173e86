from accounts.tasks import credentials, people


def sweep() -> None:
    people.sweep()
    credentials.sweep()
