"""Give entries their verdicts and times, and validate problems."""
