"""Setting up and checking the host: shells, tmux, shims, doctor, verify and review."""
