import pytest

from tests.support.free_routine import new_juror


@pytest.fixture
def juror(event):
    return new_juror(event, "Jun Juror")
