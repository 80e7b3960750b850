"""The host's ssh agent, reduced to using keys."""
