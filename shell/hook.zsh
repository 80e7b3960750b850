# autoiso's hook for zsh. `autoiso hook zsh` prints the lines that load it.
# It only notices that a folder may be marked. What happens there is decided by autoiso itself.

[[ -o interactive && -z ${ZSH_EXECUTION_STRING+set} && -n ${__autoiso_program-} ]] || return 0

# Succeed if this folder or one above it has a marker, or had one.
__autoiso_may_be_marked() {
    [[ ! -e /etc/autoiso/policy.toml ]] || return 0 # It may require isolation anywhere.
    __autoiso_lies_under_marker ${PWD:A} worktree
}

# With $2, a linked worktree counts if its main checkout does.
__autoiso_lies_under_marker() {
    local folder=${1%/} remembered=${XDG_STATE_HOME:-$HOME/.local/state}/autoiso/marked pointer
    until [[ -e $folder/.isolate || -L $folder/.isolate || -e $remembered$folder/.isolate ]]; do
        [[ ! -e $folder/.git/autoiso-marked ]] || return 0
        if [[ -n ${2-} && -f $folder/.git ]] && IFS= read -r pointer <$folder/.git; then
            pointer=${pointer#gitdir: }
            [[ $pointer == /* ]] || pointer=$folder/$pointer
            ! __autoiso_lies_under_marker $pointer || return 0
        fi
        [[ $folder == /* ]] || return 1
        folder=${folder%/*}
    done
}

# On the host: open the sandbox if the folder has changed to a marked one. Fails if it did.
# $1 is `start`, `prompt`, or `line` while a command line is running.
__autoiso_arrive() {
    local login=
    [[ ! -o login ]] || login=login
    emulate -L zsh
    [[ $PWD != $__autoiso_seen ]] || return 0
    if __autoiso_may_be_marked; then
        local landing code=0 occasion=$1
        (( ZSH_SUBSHELL == 0 )) || occasion=subshell
        AUTOISO_LINE=$__autoiso_line AUTOISO_FROM=$__autoiso_seen \
            $__autoiso_program enter $occasion $$ "$login" || code=$?
        landing=$($__autoiso_program landing $$)
        if [[ $landing != stay ]]; then
            [[ $occasion != subshell && ( -n $landing || $occasion != start ) ]] || builtin exit $code
            [[ -z $landing ]] || builtin cd -q -- "$($__autoiso_program origin $$)" 2>/dev/null
            builtin cd -q -- ${landing:-$__autoiso_seen} || builtin cd -q /
            __autoiso_seen=$PWD
            return 1
        fi
    fi
    __autoiso_seen=$PWD
}

# Inside: end this shell if the host agrees to open one elsewhere. Fails if the host said why not.
# It takes `cd FOLDER`, `z KEYWORD...`, or `back -`.
__autoiso_depart() {
    emulate -L zsh
    local folder=${2%/} origin=$__autoiso_seen
    [[ $PWD == $origin ]] || __autoiso_seen=$PWD __autoiso_has_moved=1
    if [[ $1 == cd && $folder/ == $ISOLATE_ENV/* && $folder/ != */../* ]]; then
        # In the project, only a folder under a marker of its own, or a project in a collection, has another sandbox.
        while [[ $folder != $ISOLATE_ENV && -z $AUTOISO_HOLDS_PROJECTS && ! -e $folder/.isolate ]]; do
            folder=${folder%/*}
        done
        [[ $folder != $ISOLATE_ENV ]] || return 0
    fi
    zmodload zsh/parameter
    AUTOISO_LINE=$__autoiso_line AUTOISO_FROM=$origin $__autoiso_program leave $$ "${(k)jobstates}" "$@"
    case $? in
        0) builtin exit 0 ;;
        2) return 1 ;;
    esac
}

# Inside, after a command has failed: go where auto_cd could not, or have the cause named.
__autoiso_failed() {
    local changes_folder=
    [[ ! -o auto_cd ]] || changes_folder=1
    emulate -L zsh
    if [[ -n $changes_folder && $__autoiso_line == (\~|..|)/* && ${__autoiso_line//\\ /} != *[[:space:]]* ]]; then
        local folder=${${(Q)__autoiso_line}/#\~/$HOME}
        [[ -e $folder ]] || __autoiso_depart cd $folder
    else
        AUTOISO_LINE=$__autoiso_line $__autoiso_program failed
    fi
}

# Wrap the builtin, or the user's own function of that name.
__autoiso_wrap() {
    [[ ${functions[$1]-} != *__autoiso_move* ]] || return 0
    functions[autoiso_original_$1]=${functions[$1]-"builtin $1 \"\$@\""}
    functions[$1]="if [[ -n \${__autoiso_line-} ]]; then __autoiso_move autoiso_original_$1 \"\$@\"; else autoiso_original_$1 \"\$@\"; fi"
}

# A failing expansion drops the rest of the command line, as an error would.
__autoiso_chpwd() {
    [[ -z $__autoiso_line || -n $__autoiso_inside ]] || __autoiso_arrive line && return 0
    local nothing
    { : ${nothing:?} } 2>/dev/null
}

# Inside, cd must also answer for folders that only the host has.
__autoiso_move() {
    if [[ -z $__autoiso_line ]] || (( ${#funcstack} > 2 || ZSH_SUBSHELL )); then
        "$@" # A function or script may well come back. If it does not, the prompt notices.
    elif [[ ${@[-1]} == - && -z $__autoiso_has_moved ]]; then
        __autoiso_depart back - && "$@"
    elif "$@" 2>/dev/null; then
        __autoiso_depart cd "$PWD"
    elif [[ $1 == autoiso_original_z ]]; then
        __autoiso_depart z "${@:2}" && "$@"
    else
        local target=${@[-1]}
        [[ $target == /* ]] || target=$PWD/$target
        __autoiso_depart cd "$target" && "$@"
    fi
}

# A key binding may have changed folder since the prompt. Only an interrupt stops the command from here.
__autoiso_preexec() {
    __autoiso_line=${1:-$3}
    [[ -n $__autoiso_inside ]] || __autoiso_arrive line && return 0
    setopt local_traps
    trap - INT
    builtin kill -INT $$
}

__autoiso_precmd() {
    local code=$?
    [[ -z $__autoiso_inside || -z $__autoiso_line ]] || (( code == 0 || code > 127 )) || __autoiso_failed || :
    __autoiso_line=
    __autoiso_install
    if [[ -z $__autoiso_inside ]]; then
        __autoiso_arrive prompt || :
    elif [[ $PWD != "$__autoiso_seen" ]]; then
        __autoiso_depart cd "$PWD" || :
    fi
}

# First in each list, so that direnv and the prompt never see a project from the host.
__autoiso_install() {
    emulate -L zsh
    chpwd_functions=(__autoiso_chpwd ${chpwd_functions:#__autoiso_chpwd})
    precmd_functions=(__autoiso_precmd ${precmd_functions:#__autoiso_precmd})
    preexec_functions=(__autoiso_preexec ${preexec_functions:#__autoiso_preexec})
    local shims=${XDG_DATA_HOME:-$HOME/.local/share}/autoiso/shims
    [[ $path[1] == $shims || ! -d $shims ]] || path=($shims ${path:#$shims})
    local stand_ins=/run/autoiso/services/bin
    [[ -z $__autoiso_inside || $path[1] == $stand_ins ]] || path=($stand_ins ${path:#$stand_ins})
}

__autoiso_complete() {
    local -a found=(${(f)"$($__autoiso_program complete -- "${(@)words[1,CURRENT]}")"})
    compadd -a found || _files
}

# Print "(isolated) " in a sandbox, for use in a prompt.
autoiso_indicator() {
    [[ -z $__autoiso_inside ]] || print -n '(isolated) '
}

typeset -ga chpwd_functions precmd_functions preexec_functions
typeset -g __autoiso_line= __autoiso_inside= __autoiso_seen= __autoiso_has_moved=${__autoiso_has_moved-}
[[ ! -e /run/autoiso/sandbox.json ]] || __autoiso_inside=1
__autoiso_install
(( ! ${+functions[compdef]} )) || compdef __autoiso_complete autoiso isolate

if [[ -n $__autoiso_inside ]]; then
    __autoiso_seen=$PWD
    __autoiso_wrap cd
    __autoiso_wrap pushd
    (( ! ${+functions[z]} )) || __autoiso_wrap z
    # exit says once what it would end.
    function exit {
        local code=${1-$?}
        (( ZSH_SUBSHELL )) || "$__autoiso_program" leave $$ "${(k)jobstates}" exit || (( $? != 2 )) || return 0
        builtin exit $code
    }
    [[ -z ${__autoiso_indicate-} || $PS1 == '(isolated) '* ]] || PS1="(isolated) $PS1"
else
    # This pane has just left a project. `cd -` heeds no assignment to OLDPWD.
    [[ -z ${AUTOISO_FROM-} ]] || { builtin cd -q -- "$AUTOISO_FROM" 2>/dev/null && builtin cd -q -- "$OLDPWD" }
    unset AUTOISO_FROM
    __autoiso_arrive start || :
fi
