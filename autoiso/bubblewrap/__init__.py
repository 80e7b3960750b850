"""Typed mounts, bubblewrap's arguments, and what this host supports."""
