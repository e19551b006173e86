import pytest

from accounts import certificate_policy, subject_proofs, tokens
from tests.accounts.credentials import pki
from tests.support import factories


@pytest.fixture
def event(db):
    return factories.event(uses_certificates=True)


@pytest.fixture
def alice(event, client):
    """An approved participant, logged in on `client`, whose token it also sends."""
    person = factories.participant(event)
    client.force_login(person)
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {tokens.create(person, 'tests')}"
    return person


@pytest.fixture
def bob(event):
    return factories.participant(event, "Bob Other")


@pytest.fixture
def grid_ca(event, organiser):
    ca = pki.issue("CN=Example CA,O=Example Grid,C=JP", ca=True, days=(-10, 900))
    subject_proofs.trust_authorities(event, [ca.pem], organiser)
    return ca


@pytest.fixture
def issuing(event, organiser):
    certificate_policy.configure(event, organiser, requires_proof=False, issues_certificates=True)
