# shellcheck shell=sh
# What git runs in place of a hook. `confined` runs hook_inside.sh in the sandbox.

unset GIT_CONFIG_PARAMETERS
case ${1-} in
*/COMMIT_EDITMSG | */MERGE_MSG)
    # The message is in git's folder, which the sandbox cannot write to, so the edited one comes back as output.
    message=$(confined "$@") || exit
    printf '%s\n' "$message" >"$1"
    ;;
*) confined "$@" ;;
esac
