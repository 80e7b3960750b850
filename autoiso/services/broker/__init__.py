"""Using the host's git and gh logins for a sandbox, without letting them in."""
