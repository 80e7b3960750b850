"""What every other package builds on: errors, paths, files and declared messages."""
