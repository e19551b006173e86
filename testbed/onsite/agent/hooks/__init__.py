"""The hooks that come with the agent. The policy's ldap_uri, home_server and slurm_account turn them on."""
