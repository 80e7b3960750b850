# Starts bash as a login and an interactive shell would, and traces it into the file that $AUTOISO_TRACE names.
# shellcheck shell=bash disable=SC1090,SC1091,SC2016

exec 19>>"$AUTOISO_TRACE"
BASH_XTRACEFD=19 PS4='+<$PWD>+ '
__autoiso_profile=/dev/null
for __autoiso_file in ~/.profile ~/.bash_login ~/.bash_profile; do
    [[ ! -r $__autoiso_file ]] || __autoiso_profile=$__autoiso_file
done
set -x
. "$__autoiso_profile"
[[ $'\n'$(<"$__autoiso_profile") =~ $'\n'[^#$'\n']*bashrc ]] || . ~/.bashrc
set +x
export HISTFILE
{
    builtin printf '\0'
    command -p env -0
} >&19
