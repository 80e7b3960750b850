"""A sandbox with a network of its own, and the ways out of it."""
