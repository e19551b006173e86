from tests.support.practice import team  # noqa: F401
