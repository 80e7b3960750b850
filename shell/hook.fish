# autoiso's hook for fish 3.4 and later. `autoiso hook fish` prints the lines that load it.
# It only notices that a folder may be marked. What happens there is decided by autoiso itself.

status is-interactive; and set -q __autoiso_program; or return 0

# Succeed if this folder or one above it has a marker, or had one.
function __autoiso_may_be_marked
    test -e /etc/autoiso/policy.toml; and return 0 # It may require isolation anywhere.
    __autoiso_lies_under_marker (builtin pwd -P | string collect) worktree
end

# With a second argument, a linked worktree counts if its main checkout does.
function __autoiso_lies_under_marker -a start follows
    set -l state $XDG_STATE_HOME
    test -n "$state"; or set state $HOME/.local/state
    set -l folder ''
    for name in (string split / -- $start)
        test -z "$name"; or set folder $folder/$name
        if test -e "$folder/.isolate" -o -L "$folder/.isolate" -o -e "$state/autoiso/marked$folder/.isolate"
            return 0
        else if test -e "$folder/.git/autoiso-marked"
            return 0
        else if test -n "$follows" -a -f "$folder/.git"; and read -l pointer <"$folder/.git"
            set pointer (string replace 'gitdir: ' '' -- $pointer)
            string match -q -- '/*' "$pointer"; or set pointer "$folder/$pointer"
            __autoiso_lies_under_marker $pointer; and return 0
        end
    end
    # A name with a line break was split above, so let autoiso look.
    test -n "$follows"; and not test -d "$folder/"
end

# On the host: open the sandbox if the folder has changed to a marked one. Fails if it did.
# The occasion is `start`, `prompt`, or `line` while a command line is running.
function __autoiso_arrive -a occasion
    test "$PWD" != "$__autoiso_seen"; or return 0
    if __autoiso_may_be_marked
        set -l login ''
        status is-login; and set login login
        AUTOISO_LINE="$__autoiso_line" AUTOISO_FROM="$__autoiso_seen" \
            $__autoiso_program enter $occasion $fish_pid $login
        set -l code $status
        set -l landing ($__autoiso_program landing $fish_pid | string collect -a)
        if test "$landing" != stay
            if test -z "$landing"
                # `exit` would end only the file being read.
                test $occasion = start; and exec /bin/sh -c "exit $code"
                set landing $__autoiso_seen
            else
                set -g __autoiso_origin ($__autoiso_program origin $fish_pid | string collect)
            end
            set -g __autoiso_busy 1
            builtin cd -- $landing; or builtin cd /
            set -e __autoiso_busy
            set -g __autoiso_seen $PWD
            return 1
        end
    end
    set -g __autoiso_seen $PWD
end

# Inside: end this shell if the host agrees to open one elsewhere. Fails if the host said why not.
# It takes `cd FOLDER`, `z KEYWORD...`, or `back -`.
function __autoiso_depart -a verb target
    set -l origin $__autoiso_seen
    test "$PWD" = "$origin"; or set -g __autoiso_has_moved 1
    set -g __autoiso_seen $PWD
    if test (string sub -l (string length -- "$ISOLATE_ENV/") -- "$target/" | string collect) = "$ISOLATE_ENV/"
        # In the project, only a folder under a marker of its own, or a project in a collection, has another sandbox.
        set -l folder $target
        while test (string length -- "$folder") -gt (string length -- "$ISOLATE_ENV") -a -z "$AUTOISO_HOLDS_PROJECTS"
            test -e "$folder/.isolate"; and break
            set folder (string split -r -m 1 / -- $folder)[1]
        end
        test "$folder" != "$ISOLATE_ENV"; or string match -q -- '*/../*' "$target/"; or return 0
    end
    set -l jobs (jobs -p)
    AUTOISO_LINE="$__autoiso_line" AUTOISO_FROM=$origin $__autoiso_program leave $fish_pid "$jobs" $argv
    switch $status
        case 0
            history save
            exec /bin/sh -c :
        case 2
            return 1
    end
    return 0
end

# fish drops the rest of a command line on an interrupt, unless a handler takes it.
# So the user's handlers are put aside until the next prompt.
function __autoiso_abort
    for name in (functions --handlers-type signal | string replace -rf '^SIGINT ' '')
        set -ga __autoiso_handlers (functions -- $name | string collect)
        functions -e -- $name
    end
    /bin/sh -c 'kill -INT $PPID $$'
end

function __autoiso_pwd --on-variable PWD
    if test -n "$__autoiso_inside" -o -n "$__autoiso_busy"
        return
    else if test -n "$__autoiso_line"
        __autoiso_arrive line; or __autoiso_abort
    else if test -n "$__autoiso_seen"; and not status is-command-substitution
        # A key binding. Prompts and completions are substitutions, and are left alone.
        __autoiso_arrive prompt; or commandline -f repaint
    end
end

function __autoiso_preexec --on-event fish_preexec
    set -g __autoiso_line $argv[1]
    # Nothing cancels a command from here, so the shell that would run it is replaced.
    test -n "$__autoiso_inside"; or __autoiso_arrive line; or exec /proc/self/exe
end

# Inside, after a command has failed: go where an implicit cd could not, or have the cause named.
function __autoiso_failed --on-event fish_postexec
    contains -- $status 0 130 141 148; and return
    test -n "$__autoiso_inside" -a -n "$argv[1]"; or return
    if string match -qr -- '^(~|\.\.)?/(\S|(?<=\x5c) )*$' $argv[1]
        set -l folder (string replace -r '^~' $HOME -- $argv[1] | string unescape)
        test -e $folder; or __autoiso_depart cd $folder
    else
        AUTOISO_LINE=$argv[1] $__autoiso_program failed
    end
end

# After a command, and so before direnv and the prompt could see a project from the host.
function __autoiso_postexec --on-event fish_postexec --on-event fish_prompt
    set -g __autoiso_line ''
    string join \n -- $__autoiso_handlers | source
    set -e __autoiso_handlers
    if set -q __autoiso_origin[1] # fish's cd keeps this list for `cd -`, and was interrupted.
        set -ga dirprev $__autoiso_origin
        set -g __fish_cd_direction prev
        set -e __autoiso_origin
    end
    set -l shims $XDG_DATA_HOME/autoiso/shims
    test -n "$XDG_DATA_HOME"; or set shims $HOME/.local/share/autoiso/shims
    if test "$PATH[1]" != $shims -a -d $shims
        set -l index (contains -i -- $shims $PATH); and set -e PATH[$index]
        set -gx PATH $shims $PATH
    end
    if test -n "$__autoiso_inside"
        set -l commands /run/autoiso/services/bin
        test "$PATH[1]" = $commands; or set -gx PATH $commands (string match -v -- $commands $PATH)
        test "$PWD" = "$__autoiso_seen"; and return
        __autoiso_depart cd $PWD
    else if test -z "$__autoiso_seen"
        __autoiso_arrive start
    else
        __autoiso_arrive prompt
    end
end

# Print "(isolated) " in a sandbox, for use in a prompt.
function autoiso_indicator
    test -z "$__autoiso_inside"; or printf '(isolated) '
end

set -g __autoiso_line ''
set -g __autoiso_seen ''
set -g __autoiso_inside ''
for program in autoiso isolate
    complete -c $program -a '($__autoiso_program complete -- (commandline -opc) (commandline -ct | string collect -a))'
end

if test -e /run/autoiso/sandbox.json
    set __autoiso_inside 1
    set __autoiso_seen $PWD
    # cd must also answer for folders that only the host has.
    functions -q autoiso_original_cd; or functions -c cd autoiso_original_cd
    function cd --wraps autoiso_original_cd
        # A function or script may well come back. If it does not, the prompt notices.
        if test -z "$__autoiso_line"; or test (status stack-trace | string match -rv '^\s' | count) -gt 2
            autoiso_original_cd $argv
        else if test "$argv" = -; and not set -q __autoiso_has_moved
            __autoiso_depart back -; and autoiso_original_cd $argv
        else if autoiso_original_cd $argv 2>/dev/null
            __autoiso_depart cd $PWD
        else
            set -l target $argv[-1]
            string match -q -- '/*' "$target"; or set target "$PWD/$target"
            __autoiso_depart cd $target; and autoiso_original_cd $argv
        end
    end
    # exit says once what it would end. Only a line that is typed asks, since in a sourced file it ends just that.
    function exit
        set -l code $status
        if string match -qr -- '(^|[;&|]|\b(and|or))\s*exit\b' $__autoiso_line
            set -l jobs (jobs -p)
            $__autoiso_program leave $fish_pid "$jobs" exit
            test $status = 2; and return 0
        end
        set -q argv[1]; or set argv $code
        builtin exit $argv
    end
    for name in pushd z
        functions -q $name; and not functions -q autoiso_original_$name; or continue
        functions -c $name autoiso_original_$name
        function $name --wraps autoiso_original_$name --inherit-variable name
            autoiso_original_$name $argv 2>/dev/null; and return
            __autoiso_depart (string replace pushd cd $name) $argv; and autoiso_original_$name $argv
        end
    end
    if set -q __autoiso_indicate; and not functions -q autoiso_original_prompt
        functions -c fish_prompt autoiso_original_prompt
        function fish_prompt
            # The user's prompt first, since it reads $status.
            set -l prompt (autoiso_original_prompt | string collect -a)
            printf '(isolated) %s' $prompt
        end
    end
else if not string match -qr -- '^-[a-z]*c$|^--command' (string split0 </proc/$fish_pid/cmdline)
    set -g __autoiso_origin $AUTOISO_FROM # This pane has just left a project.
    set -e AUTOISO_FROM
    __autoiso_arrive start
end
true
