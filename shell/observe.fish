# Ends the trace that fish has written into the file that $AUTOISO_TRACE names.

set -e fish_trace
set -gx FPATH (string join : $fish_function_path $fish_complete_path)
begin
    builtin printf '\0'
    command env -0
end >>$AUTOISO_TRACE
