"""X.509 certificates, their subjects, and proofs that someone holds one."""
