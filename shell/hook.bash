# autoiso's hook for bash 4.4 and later. `autoiso hook bash` prints the lines that load it.
# It only notices that a folder may be marked. What happens there is decided by autoiso itself.
# shellcheck shell=bash disable=SC2016

[[ $- == *i* && -z ${BASH_EXECUTION_STRING+set} && -n ${__autoiso_program-} ]] || return 0

# Set $__autoiso_folder to the physical working directory, without a subshell.
__autoiso_resolve() {
    local logical=$PWD OLDPWD
    builtin cd -P . 2>/dev/null || :
    __autoiso_folder=$PWD
    [[ $PWD == "$logical" ]] || builtin cd -L -- "$logical" || :
}

# Succeed if this folder or one above it has a marker, or had one.
__autoiso_may_be_marked() {
    [[ ! -e /etc/autoiso/policy.toml ]] || return 0 # It may require isolation anywhere.
    __autoiso_resolve
    __autoiso_lies_under_marker "$__autoiso_folder" worktree
}

# With $2, a linked worktree counts if its main checkout does.
__autoiso_lies_under_marker() {
    local folder=${1%/} remembered=${XDG_STATE_HOME:-$HOME/.local/state}/autoiso/marked pointer
    until [[ -e $folder/.isolate || -L $folder/.isolate || -e $remembered$folder/.isolate ]]; do
        [[ ! -e $folder/.git/autoiso-marked ]] || return 0
        if [[ ${2-} && -f $folder/.git ]] && IFS='' read -r pointer <"$folder/.git"; then
            pointer=${pointer#gitdir: }
            [[ $pointer == /* ]] || pointer=$folder/$pointer
            ! __autoiso_lies_under_marker "$pointer" || return 0
        fi
        [[ $folder == /* ]] || return 1
        folder=${folder%/*}
    done
}

# Print the line being run, if history has it.
__autoiso_line() {
    local number line
    IFS=' ' read -r -d '' number line < <(HISTTIMEFORMAT='' builtin history 1) || :
    [[ $number != "${__autoiso_history-}" ]] || printf %s "$line"
}

# On the host: open the sandbox if the folder has changed to a marked one. Fails if it did.
# $1 is `start`, `prompt`, or `line` while a command line is running.
__autoiso_arrive() {
    [[ $PWD != "${__autoiso_seen-}" ]] || return 0
    if __autoiso_may_be_marked; then
        local line='' login='' landing status=0 occasion=$1
        ((BASH_SUBSHELL == 0)) || occasion=subshell
        [[ $occasion != line && $occasion != subshell ]] || line=$(__autoiso_line)
        ! shopt -q login_shell || login=login
        AUTOISO_LINE=$line AUTOISO_FROM=$__autoiso_seen "$__autoiso_program" enter "$occasion" $$ "$login" || status=$?
        landing=$("$__autoiso_program" landing $$) || :
        if [[ $landing != stay ]]; then
            [[ $occasion != subshell && ($landing || $occasion != start) ]] || builtin exit "$status"
            [[ -z $landing ]] || builtin cd -- "$("$__autoiso_program" origin $$)" 2>/dev/null || :
            builtin cd -- "${landing:-$__autoiso_seen}" || builtin cd / || builtin exit
            __autoiso_seen=$PWD
            return 1
        fi
    fi
    __autoiso_seen=$PWD
}

# Print the jobs that have not ended.
__autoiso_jobs() {
    builtin jobs -pr
    builtin jobs -ps
}

# Inside: end this shell if the host agrees to open one elsewhere. Fails if the host said why not.
# It takes `cd FOLDER`, `z KEYWORD...`, or `back -`.
__autoiso_depart() {
    local folder=${2%/} status=0 origin=$__autoiso_seen
    [[ $PWD == "$origin" ]] || __autoiso_seen=$PWD __autoiso_has_moved=1
    if [[ $1 == cd && $folder/ == "${ISOLATE_ENV-}"/* && $folder/ != */../* ]]; then
        # In the project, only a folder under a marker of its own, or a project in a collection, has another sandbox.
        while [[ $folder != "${ISOLATE_ENV-}" && -z ${AUTOISO_HOLDS_PROJECTS-} && ! -e $folder/.isolate ]]; do
            folder=${folder%/*}
        done
        [[ $folder != "${ISOLATE_ENV-}" ]] || return 0
    fi
    AUTOISO_LINE=${__autoiso_armed:+$(__autoiso_line)} AUTOISO_FROM=$origin \
        "$__autoiso_program" leave $$ "$(__autoiso_jobs)" "$@" || status=$?
    ((status != 0)) || builtin exit 0
    ((status == 1))
}

# Inside, after a command has failed: go where autocd could not, or have the cause named.
__autoiso_failed() {
    local line
    line=$(__autoiso_line)
    if shopt -q autocd && [[ ${line//\\ /} =~ ^(~|\.\.)?/[^[:space:]]*$ ]]; then
        line=${line//\\ / }
        line=${line/#\~/$HOME}
        [[ -e $line ]] || __autoiso_depart cd "$line" || :
    else
        AUTOISO_LINE=$line "$__autoiso_program" failed 2>&1 || :
    fi
}

# Inside, exit says once what it would end.
__autoiso_exit() {
    local status=${1-${__autoiso_status:-0}} jobs
    jobs=$(__autoiso_jobs)
    ((BASH_SUBSHELL)) || "$__autoiso_program" leave $$ "$jobs" exit || (($? != 2)) || return 0
    # bash objects to jobs unless the last builtin was exit or jobs, which in this function it never is by itself.
    if [[ $jobs && $jobs == "${__autoiso_jobs_at_exit-}" ]]; then
        builtin jobs >/dev/null
        builtin exit "$status"
    fi
    __autoiso_jobs_at_exit=$jobs
    builtin exit "$status"
}

# Drop the rest of the command line. bash can swallow one INT, so the DEBUG trap repeats it.
__autoiso_abort() {
    if [[ -z $__autoiso_aborting ]]; then
        __autoiso_install
        __autoiso_int_trap=$(trap -p INT)
        trap - INT
    fi
    __autoiso_aborting=1
    builtin kill -INT $$
}

# Stands in for cd, pushd and popd while a command line runs.
__autoiso_move() {
    if [[ -z $__autoiso_inside ]]; then
        "$@" || return
        __autoiso_arrive line || __autoiso_abort
    elif ((${#FUNCNAME[@]} > 2 || BASH_SUBSHELL)); then
        "$@" # A function or script may well come back. If it does not, the prompt notices.
    elif [[ ${!#} == - && -z $__autoiso_has_moved ]]; then
        __autoiso_depart back - && "$@"
    elif "$@" 2>/dev/null; then
        __autoiso_depart cd "$PWD"
    elif [[ $1 == autoiso_original_z ]]; then
        __autoiso_depart z "${@:2}" && "$@"
    else
        # The folder may exist on the host.
        local target=${!#}
        [[ $target == /* ]] || target=$PWD/$target
        __autoiso_depart cd "$target" && "$@"
    fi
}

# Wrap the builtin, or the user's own function of that name.
__autoiso_wrap() {
    local original="builtin $1" definition
    if declare -F "$1" >/dev/null; then
        __autoiso_capture declare -f "$1"
        definition=$__autoiso_captured
        [[ $definition != *__autoiso_move* ]] || return 0
        eval "autoiso_original_$definition"
        original=autoiso_original_$1
    fi
    eval "function $1 { if [[ \${__autoiso_armed-} ]]; then __autoiso_move $original \"\$@\"; else $original \"\$@\"; fi; }"
}

# Set $__autoiso_captured to what a builtin prints. $(...) would fork.
__autoiso_capture() {
    { "$@" >|/dev/fd/9 && IFS='' read -r -d '' __autoiso_captured <&9; } 9<<<'' || :
    __autoiso_captured=${__autoiso_captured#$'\n'}
}

# Before each command. It catches `builtin cd`, zoxide, autocd, and key bindings that change folder.
__autoiso_debug() {
    local status=$?
    if [[ $__autoiso_armed && $BASH_COMMAND != __autoiso_* && ${FUNCNAME[*]:1} != *__autoiso_* ]]; then
        { [[ -z $__autoiso_aborting ]] && __autoiso_arrive line; } || __autoiso_abort
    fi
    return "$status"
}

# Add to the DEBUG trap, after the user's own commands.
__autoiso_trap() {
    __autoiso_capture trap -p DEBUG
    [[ $__autoiso_captured != *__autoiso_debug* ]] || return 0
    local -a words
    eval "words=($__autoiso_captured)"
    # shellcheck disable=SC2064
    trap "${words[2]:+${words[2]}$'\n'}"'__autoiso_debug "$_"' DEBUG
}

# First at each prompt, so that direnv and the prompt never see a project from the host.
__autoiso_prompt() {
    local status=$?
    [[ -z $__autoiso_inside || -z $__autoiso_armed ]] || ((status == 0 || status > 127)) || __autoiso_failed
    __autoiso_armed='' __autoiso_aborting=''
    eval "$__autoiso_int_trap"
    __autoiso_int_trap='' __autoiso_history=${HISTCMD-}
    __autoiso_install
    if [[ -z $__autoiso_inside ]]; then
        # Called from another function, it could not see the user's trap.
        ((${#FUNCNAME[@]} > 1)) || __autoiso_trap
        __autoiso_arrive prompt || :
    elif [[ $PWD != "$__autoiso_seen" ]]; then
        __autoiso_depart cd "$PWD" || :
    fi
    return "$status"
}
declare -ft __autoiso_prompt __autoiso_trap __autoiso_capture

__autoiso_install() {
    # shellcheck disable=SC2128 # the first element, if it is an array
    [[ ${PROMPT_COMMAND-} == __autoiso_prompt* ]] || PROMPT_COMMAND=__autoiso_prompt${PROMPT_COMMAND:+$'\n'$PROMPT_COMMAND}
    [[ ${PS0-} == *__autoiso_armed* ]] || PS0+='${PS0:0:$((__autoiso_armed = 1, 0))}'
    local shims=${XDG_DATA_HOME:-$HOME/.local/share}/autoiso/shims
    [[ $PATH == "$shims":* || ! -d $shims ]] || PATH=$shims:${PATH//":$shims:"/:}
    local commands=/run/autoiso/services/bin
    [[ -z $__autoiso_inside || $PATH == "$commands":* ]] || PATH=$commands:${PATH//":$commands:"/:}
}

__autoiso_complete() {
    mapfile -t COMPREPLY < <("$__autoiso_program" complete -- "${COMP_WORDS[@]:0:COMP_CWORD+1}")
}

# Print "(isolated) " in a sandbox, for use in a prompt.
autoiso_indicator() {
    [[ -z $__autoiso_inside ]] || printf '(isolated) '
}

__autoiso_armed='' __autoiso_aborting='' __autoiso_int_trap='' __autoiso_inside='' __autoiso_captured=''
[[ ! -e /run/autoiso/sandbox.json ]] || __autoiso_inside=1
__autoiso_wrap cd
__autoiso_wrap pushd
__autoiso_wrap popd
__autoiso_install
complete -o default -F __autoiso_complete autoiso isolate

if [[ $__autoiso_inside ]]; then
    __autoiso_seen=$PWD __autoiso_has_moved=${__autoiso_has_moved-}
    ! declare -F z >/dev/null || __autoiso_wrap z
    [[ -o posix ]] || eval 'function exit { __autoiso_status=$?; __autoiso_exit "$@"; }'
    [[ -z ${__autoiso_indicate-} || $PS1 == '(isolated) '* ]] || PS1="(isolated) $PS1"
else
    [[ -z ${AUTOISO_FROM-} ]] || OLDPWD=$AUTOISO_FROM # This pane has just left a project.
    unset AUTOISO_FROM
    __autoiso_seen=''
    __autoiso_arrive start || :
fi
