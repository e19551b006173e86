from accounts import certificate_policy, event_ca, mail, subject_proofs, work
from accounts.models import OutgoingMail

CHORES = (event_ca.revoke_forfeited, certificate_policy.warn_of_expiry, subject_proofs.forget_old_challenges)

deliver_mail = work.task(OutgoingMail, mail.deliver)
