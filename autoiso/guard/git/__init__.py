"""Keeping git whole inside, and harmless on the host."""
