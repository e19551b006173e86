"""Commands for entries, practice runs, problems and results."""
