"""`gridchallenge problem check`: has the sites' own runner validate a package and judge its samples here."""
