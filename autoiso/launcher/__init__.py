"""What runs on the host for each pane. Every launch pays for its imports, so they are built-in modules only."""
