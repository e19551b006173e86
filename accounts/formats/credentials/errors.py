"""Why a credential was refused."""


class CredentialError(ValueError):
    """A refusal. Its message is written for the person, and never quotes what they gave."""


class PrivateKeyError(CredentialError):
    """The input holds a private key, so it must not be stored, logged or shown again."""
