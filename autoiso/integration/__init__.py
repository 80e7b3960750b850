"""Fitting autoiso into tmux, shells and other programs."""
