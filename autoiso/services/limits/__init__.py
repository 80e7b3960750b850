"""Limits on the memory, processes and processor time of a whole sandbox."""
