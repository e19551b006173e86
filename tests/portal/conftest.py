import pytest

from tests.support.course import Course
from tests.support.free_routine import Actor, new_team


@pytest.fixture
def boss(event, organiser):
    return Actor(event, organiser)


@pytest.fixture
def team(event):
    return new_team(event, "Alice Example")


@pytest.fixture
def course(event, organiser):
    return Course(event, organiser)
