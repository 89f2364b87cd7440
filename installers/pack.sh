#!/bin/sh
# Makes the files of a release. Run it at the root of the repository.
#
#     installers/pack.sh FOLDER program TARGET FILE     the archive for one system, and its checksum
#     installers/pack.sh FOLDER gemini                  the Gemini CLI extension
set -eu
mkdir -p "$1"
out=$(cd "$1" && pwd)
# Otherwise the tar of macOS adds a `._` file for each file.
export COPYFILE_DISABLE=1

program() {
    archive=ralph-$1.tar.gz
    stage=$(mktemp -d)
    trap 'rm -rf "$stage"' EXIT
    cp "$2" LICENSE README.md "$stage"
    "$2" man >"$stage/ralph.1"
    mkdir "$stage/completions"
    for pair in bash:ralph.bash fish:ralph.fish powershell:ralph.ps1 zsh:_ralph; do
        "$2" completions "${pair%:*}" >"$stage/completions/${pair#*:}"
    done
    (cd "$stage" && tar -czf - -- *) >"$out/$archive"
    cd "$out"
    if command -v sha256sum >/dev/null; then sha256sum "$archive"; else shasum -a 256 "$archive"; fi >"$archive.sha256"
}

# Among several assets, Gemini CLI takes only one whose name starts with Node's name for the platform, and a dot.
gemini() {
    for platform in darwin linux win32; do
        (cd hooks/gemini && tar -czf - -- *) >"$out/$platform.ralph-gemini-extension.tar.gz"
    done
}

case $2 in
program) program "$3" "$4" ;;
gemini) gemini ;;
*) echo "pack.sh: expected program or gemini, not $2" >&2 && exit 2 ;;
esac
