"""From a folder to its project, and what a project may have planted."""
