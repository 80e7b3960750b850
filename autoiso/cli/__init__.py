"""The `autoiso` command: one module per group of commands."""
