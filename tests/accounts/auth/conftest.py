from tests.support.people import fresh_portal  # noqa: F401
