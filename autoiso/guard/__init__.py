"""The process that keeps the file rules true while a sandbox lives."""
