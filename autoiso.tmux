#!/bin/sh
exec "${0%/*}/tmux/autoiso.tmux"
