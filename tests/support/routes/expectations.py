"""Who may use each route. A new route needs a line here.

The objects in the addresses are the owner's, in a running event with public boards and unpublished results.
"""

from tests.support.routes import parts
from tests.support.routes.rules import (
    ANY_MANAGER,
    ANYONE,
    JUROR,
    LOGGED_IN,
    MANAGERS,
    NOBODY,
    ORGANISER,
    OWNER,
    PARTICIPANTS,
    REGISTERED,
    RIVAL,
    STAFF,
    SUSPENDED,
    action,
    each,
    form,
    page,
)

PAGES = {
    # Logging in
    **each(form(ANYONE), "account_login account_logout account_signup account_reset_password"),
    **each(form(ANYONE), "account_reset_password_from_key account_confirm_email invitation mfa_authenticate"),
    **each(page(ANYONE), "account_inactive account_email_verification_sent account_reset_password_done"),
    **each(page(ANYONE), "account_reset_password_from_key_done socialaccount_login_cancelled"),
    **each(form(LOGGED_IN), "account_reauthenticate account_email account_change_password"),
    **each(form(LOGGED_IN), "account_set_password mfa_activate_totp mfa_reauthenticate"),
    **each(form(LOGGED_IN), "mfa_generate_recovery_codes"),
    **each(form(OWNER), "address-change mfa_deactivate_totp"),
    **each(page(OWNER), "mfa_view_recovery_codes mfa_download_recovery_codes"),
    "mfa_index": page(LOGGED_IN),
    # There is an organiser already, and no provider is configured.
    **each(form(NOBODY), "first-start openid_connect_login openid_connect_callback"),
    # One's own
    **each(form(LOGGED_IN), "profile credentials tokens erase-me register"),
    **each(page(LOGGED_IN), "my-data my-sites"),
    **each(action(OWNER), "key-remove subject-remove token-revoke"),
    **each(page(OWNER), "certificate certificate-download"),
    "my-download": page(PARTICIPANTS),
    "my-selftest": action(PARTICIPANTS),
    "team": form(REGISTERED),
    # Certificates
    "certificates": form(ORGANISER),
    **each(action(ORGANISER), "ca-trust ca-distrust subject-withdraw"),
    "subject-prove": form(LOGGED_IN),
    "certificate-request": form(LOGGED_IN, writes=PARTICIPANTS),
    **each(page(ANYONE), "event-ca event-ca-bundle event-ca-crl"),
    # Events and people
    **each(page(ANYONE), "home event"),
    **each(form(ORGANISER), "event-new event-edit event-clone registration-rules registration-edit"),
    **each(form(ORGANISER), "roster roles person person-erase outbox invitations"),
    **each(page(ORGANISER), "people people-export people-workbook everyone audit audit-export readiness"),
    **each(action(ORGANISER), "registrations-decide registration-decide registration-alone roster-import"),
    **each(action(ORGANISER), "invitation-links invitation-change role-remove second-factor-rule"),
    "person-readiness": form(ORGANISER),
    # Sites
    **each(page(ANYONE), "status resources-csv"),
    "site-overview": page(ANY_MANAGER),  # Their own sites.
    "catalogue-export": page(ORGANISER),
    **each(form(ORGANISER), "catalogue-import monitoring site-new portal-keys"),
    "agent-download": page(ANYONE),  # It holds no secret, and is fetched with curl.
    **each(page(MANAGERS), "site site-jobs site-incidents"),
    **each(form(MANAGERS), "site-accounts site-maintenance"),
    **each(form(MANAGERS), "site-edit site-monitoring site-connect site-plan site-teardown"),
    "site-administrators": form(ORGANISER),
    "site-administrator-remove": action(ORGANISER),
    **each(action(MANAGERS), "site-check site-confirm-fork site-maintenance-end"),
    **each(action(MANAGERS), "site-host-key site-account-change site-suspension-lift site-request"),
    "site-reply": action(MANAGERS),
    # The regular routine
    "problem": form(ANYONE, writes=PARTICIPANTS),
    **each(page(ANYONE), "starter-kit leaderboard leaderboard-csv leaderboard-json"),
    "submissions": page(LOGGED_IN),  # Their own, if any.
    **each(page(OWNER | STAFF), "submission submission-source"),
    "submission-nominate": action(OWNER),
    **each(action(ORGANISER), "submission-retry submission-rejudge team-reinstate"),
    **each(form(ORGANISER), "runoff-start rejudge-start runoff rejudge schedule results"),
    **each(page(ORGANISER), "results-grading results-grading-workbook"),
    **each(page(ORGANISER), "results-sources results-archive results-archive-page"),
    **each(form(ORGANISER), "setup-problems setup-problem"),
    "setup-problem-version": page(ORGANISER),
    **each(action(ORGANISER), "setup-problem-validate setup-problem-switch setup-problem-open"),
    **each(action(ORGANISER), "setup-problem-close setup-problem-remove setup-bundled"),
    # The free routine
    **each(page(ANYONE), "free-board"),
    **each(page(ORGANISER), "free-board-csv free-board-json free-progress free-scores"),
    **each(page(ORGANISER), "free-people-csv free-people-workbook free-scores-csv"),
    "free-settings": form(ORGANISER),
    **each(action(ORGANISER), "free-conflict free-conflict-lift free-publish free-withdraw"),
    "free-entry": form(LOGGED_IN, writes=PARTICIPANTS),
    **each(page(OWNER | JUROR | ORGANISER), "free-file free-picture"),
    "free-take-out": action(OWNER),
    "jury": page(JUROR),
    "jury-score": form(JUROR),
    "jury-conflict": action(JUROR),
    # Notices
    "announcements": page(ANYONE),
    **each(form(ORGANISER), "announcement-new announcement-edit"),
    "question-answer": form(STAFF),
    "announcement-delete": action(ORGANISER),
    "questions": form(LOGGED_IN, writes=REGISTERED | JUROR),
}

# What a GET may write: a challenge to sign, allauth's note that the codes were seen, and default settings.
WRITTEN_ON_READING = {
    "subject-prove": {"accounts_proofchallenge"},
    "mfa_view_recovery_codes": {"mfa_authenticator"},
    "mfa_download_recovery_codes": {"mfa_authenticator"},
    "monitoring": {"testbed_monitoring"},
}

# Words in the world, and the only roles to whom any route may show them.
PRIVATE = {
    "gcowner": OWNER | MANAGERS,
    "owner@example.org": OWNER | RIVAL | MANAGERS,  # The owner has invited the rival.
    "private-entry": OWNER | STAFF,
    "private-abstract": OWNER | JUROR | ORGANISER,
    "private-feedback": JUROR | ORGANISER,
    "private-question": OWNER | STAFF,
    "private-reason": SUSPENDED | ORGANISER,
    "private-incident": MANAGERS,
    "private-number": OWNER | ORGANISER,
}

# Their second argument belongs to no event.
SHARED_BY_EVENTS = {"setup-bundled", "role-remove"}

API = {
    "GET ": NOBODY,
    "GET openapi.json": ANYONE,
    "GET leaderboard": ANYONE,
    "GET me": LOGGED_IN,
    "GET me/keys": LOGGED_IN,
    "POST me/keys": LOGGED_IN,
    "DELETE me/keys": OWNER,
    "GET me/subjects": LOGGED_IN,
    "POST me/subjects": LOGGED_IN,
    "DELETE me/subjects/<int:number>": OWNER,
    "POST me/subjects/challenge": LOGGED_IN,
    "POST me/subjects/proof": LOGGED_IN,
    "POST me/certificates": PARTICIPANTS,
    "GET me/status": LOGGED_IN,
    "GET me/ssh-config": LOGGED_IN,
    "GET me/downloads": LOGGED_IN,
    "GET me/downloads/<name>": PARTICIPANTS,
    "POST me/sites/<name>/selftest": PARTICIPANTS,
    "GET submissions": LOGGED_IN,
    "POST submissions": PARTICIPANTS,
    "GET submissions/<int:number>": OWNER | STAFF,
    "PUT submissions/<int:number>/nomination": OWNER,
    "DELETE submissions/<int:number>/nomination": OWNER,
}

PAGES |= parts.merged("PAGES")
API |= parts.merged("API")
PRIVATE |= parts.merged("PRIVATE")
WRITTEN_ON_READING |= parts.merged("WRITTEN_ON_READING")
