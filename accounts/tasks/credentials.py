from accounts import certificate_policy, event_ca, subject_proofs


def sweep() -> None:
    """Each step is one query unless something is due, and needs no network, so none is a task of its own."""
    event_ca.revoke_forfeited()
    certificate_policy.warn_of_expiry()
    subject_proofs.forget_old_challenges()
