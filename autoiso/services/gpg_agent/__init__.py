"""The host's gpg agent, reduced to using keys."""
