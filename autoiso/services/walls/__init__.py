"""Telling the person, and agents, when it is the sandbox that is in the way."""
