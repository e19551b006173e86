from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support import factories
from tests.support.sites.provisioned import recorded_site


class Grid:
    """Two sites that exist only in the database, and two teams."""

    def __init__(self):
        self.event = factories.event(time_zone="Asia/Tokyo")
        self.alpha = recorded_site("alpha", self.event, scheduler="slurm", nodes="n[1-4]", agent_user="")
        self.beta = recorded_site("beta", self.event)
        self.ada, self.bob = (factories.participant(self.event, name) for name in ("Ada", "Bob"))
        self.noon = (timezone.now() + timedelta(days=2)).replace(hour=3, minute=0, second=0, microsecond=0)

    def at(self, minutes):
        return self.noon + timedelta(minutes=minutes)

    def party(self, person):
        return f"team:{person.registrations.get().team_id}"


@pytest.fixture
def grid(transactional_db):
    return Grid()
