"""Measuring entries: first verdicts, rejudges, runoffs and validating problems."""
