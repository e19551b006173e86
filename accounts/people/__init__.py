"""Who takes part: registrations, teams, roles, invitations and rosters."""
