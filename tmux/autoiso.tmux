#!/bin/sh
# Finds autoiso, which then sets up the tmux server that runs this script.

# In an installed copy, this file lies in lib/pythonX.Y/site-packages/autoiso/tmux.
for program in \
    "$(tmux show-option -gqv @autoiso-program)" \
    "${0%/lib*/python*/site-packages/*}/bin/autoiso" \
    "$HOME/.local/bin/autoiso" \
    "$(command -v autoiso)"; do
    if [ -f "$program" ] && "$program" tmux; then
        exit 0
    fi
done

# An ordinary shell would be taken for an isolated one, so new panes run nothing.
tmux set-option -g default-command \
    "sh -c 'echo \"autoiso: not installed, or broken. Reinstall it; prefix E opens a shell.\"; read -r _'"
tmux bind-key E new-window -n 'NOT ISOLATED' "$(tmux show-option -gv default-shell)" -l
