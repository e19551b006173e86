import pytest

from testbed.lab import SiteSpec
from tests.support import factories
from tests.support.sites.provisioned import Bed, running_lab


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory, SiteSpec("alpha"), SiteSpec("beta")) as running:
        yield running


@pytest.fixture
def bed(lab, worker, tmp_path, settings):
    settings.DATA_DIR = tmp_path / "data"  # The portal's keys are the test's own.
    settings.MAIL_DELIVERY_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
    bed = Bed(lab, worker, factories.event(uses_certificates=True), tmp_path)
    yield bed
    bed.reset()


@pytest.fixture
def boss(client, organiser):
    """The organiser's browser."""
    client.force_login(organiser)
    return client
