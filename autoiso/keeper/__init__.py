"""The host process that owns one sandbox."""
