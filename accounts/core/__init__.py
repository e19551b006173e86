"""What every app builds on: the work queue, the outbox, the audit log and forms."""
