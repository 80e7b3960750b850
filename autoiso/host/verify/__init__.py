"""Proving each boundary on this machine."""
