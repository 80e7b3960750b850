"""tmux, for a sandbox: its own panes, and nothing that the host would run."""
