"""Changes that span the apps: events, erasure and exports of personal data."""
