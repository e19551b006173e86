import pytest

from accounts.credentials import certificate_policy, subject_proofs
from tests.support import factories
from tests.support.credentials import pki


@pytest.fixture
def event(db):
    return factories.event(uses_certificates=True)


@pytest.fixture
def grid_ca(event, organiser):
    ca = pki.issue("CN=Example CA,O=Example Grid,C=JP", ca=True, days=(-10, 900))
    subject_proofs.trust_authorities(event, [ca.pem], organiser)
    return ca


@pytest.fixture
def issuing(event, organiser):
    certificate_policy.configure(event, organiser, requires_proof=False, issues_certificates=True)
