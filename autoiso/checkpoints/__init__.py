"""Keeping earlier states of a project where no sandbox can reach, and going back to one."""
