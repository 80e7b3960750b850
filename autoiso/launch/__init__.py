"""The path that every pane takes. Imports are its cost: built-in modules only."""
