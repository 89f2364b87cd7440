# shellcheck shell=sh
# Runs `hook` inside the sandbox. Git's folder is read-only there, so the hook stages into copies that are thrown away.

scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
if [ -f "${GIT_INDEX_FILE-}" ]; then
    objects=$(cd "$(git rev-parse --git-path objects)" && pwd) || exit
    cp -p "$GIT_INDEX_FILE" "$scratch/index" && mkdir "$scratch/objects" || exit
    export GIT_INDEX_FILE="$scratch/index" GIT_OBJECT_DIRECTORY="$scratch/objects" GIT_ALTERNATE_OBJECT_DIRECTORIES="$objects"
fi
case ${1-} in
*/COMMIT_EDITMSG | */MERGE_MSG)
    cp "$1" "$scratch/message" || exit
    shift
    hook "$scratch/message" "$@" >&2 && cat "$scratch/message"
    ;;
*) hook "$@" ;;
esac
