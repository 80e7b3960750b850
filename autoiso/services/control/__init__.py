"""What autoiso's own commands ask for from inside."""
