"""Showing and proving what a host and a policy enforce."""
