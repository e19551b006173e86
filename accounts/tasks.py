from accounts.core import mail, work
from accounts.credentials import certificate_policy, event_ca, subject_proofs
from accounts.models import OutgoingMail
from accounts.people import invitations

PERIODIC_TASKS = (
    event_ca.revoke_forfeited,
    certificate_policy.warn_of_expiry,
    subject_proofs.forget_old_challenges,
    invitations.apply_to_confirmed,
)

deliver_mail = work.task(OutgoingMail, mail.deliver)
