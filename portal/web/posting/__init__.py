"""The handling of every posted form: a double click acts once, and a refusal keeps what was typed."""
