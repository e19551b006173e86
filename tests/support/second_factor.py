"""Setting up an authenticator app, and the codes that it shows."""

import base64
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

ACTIVATE = "/accounts/2fa/totp/activate/"


def code(secret, steps_on=0):
    app = TOTP(base64.b32decode(secret), 6, SHA1(), 30)
    return app.generate(time.time() + 30 * steps_on).decode()


def set_up(client):
    """Return the app's secret and the recovery codes."""
    secret = client.get(ACTIVATE).context["form"].secret
    page = client.post(ACTIVATE, {"code": code(secret)}, follow=True)
    return secret, page.context["unused_codes"]
