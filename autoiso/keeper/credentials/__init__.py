"""Using the host's credentials for a sandbox, without letting them in."""
