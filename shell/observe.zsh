# Starts zsh as a login shell would, and traces it into the file that $AUTOISO_TRACE names.

exec 2>>$AUTOISO_TRACE
setopt source_trace
# That option writes to the standard error, which a start-up file often discards. The trap misses only empty files.
typeset -gA __autoiso_seen
TRAPDEBUG() {
    (( ${+__autoiso_seen[${funcfiletrace[1]%:*}]} )) || {
        __autoiso_seen[${funcfiletrace[1]%:*}]=1
        builtin print -r -- "+${${funcfiletrace[1]%:*}:a}:1> <sourcetrace>" >>$AUTOISO_TRACE
    }
}
for __autoiso_file in .zshenv .zprofile .zshrc .zlogin; do
    [[ ! -r ${ZDOTDIR:-$HOME}/$__autoiso_file ]] || builtin source ${ZDOTDIR:-$HOME}/$__autoiso_file
done
export HISTFILE FPATH
{
    builtin printf '\0'
    command -p env -0
} >>$AUTOISO_TRACE
