#!/bin/sh
# Installs the ralph program on Linux or macOS, then runs `ralph install`.
set -eu

usage() {
    cat <<'END'
Usage: install.sh [--source FOLDER_OR_GIT_URL | --release REPOSITORY_URL | --archive FILE_OR_URL] [--to FOLDER] [CLI...]

  --source    build with cargo [default: the checkout that this script is in]
  --release   take this system's archive from a GitHub repository's latest release
  --archive   take this release archive; its .sha256 file must be beside it
  --to        where the program goes [default: ~/.local/bin]
  CLI         a name that `ralph install` takes, such as claude [default: all that are found]
END
}

fail() {
    printf 'install.sh: %s\n' "$*" >&2
    exit 2
}

need() {
    command -v "$1" >/dev/null 2>&1 || fail "cannot find $1; $2"
}

this_target() {
    case $(uname -s) in
    Linux) system=unknown-linux-musl ;;
    Darwin) system=apple-darwin ;;
    *) fail "releases have no archive for $(uname -s); use --source, or install.ps1 on Windows" ;;
    esac
    case $(uname -m) in
    x86_64 | amd64) echo "x86_64-$system" ;;
    aarch64 | arm64) echo "aarch64-$system" ;;
    *) fail "releases have no archive for $(uname -m); use --source" ;;
    esac
}

fetch() {
    case $1 in
    http://* | https://*)
        need curl "install it, or download the archive yourself"
        curl --fail --silent --show-error --location --proto-redir =https --output "$2" "$1"
        ;;
    *) cp -- "$1" "$2" ;;
    esac || fail "cannot get $1"
}

sha256() {
    if command -v sha256sum >/dev/null 2>&1; then sha256sum; else shasum -a 256; fi
}

unpack() {
    fetch "$1" "$work/archive"
    fetch "$1.sha256" "$work/checksum"
    wanted=$(head -c 64 "$work/checksum" | tr A-F a-f)
    found=$(sha256 <"$work/archive" | head -c 64)
    if [ -z "$found" ] || [ "$found" != "$wanted" ]; then
        fail "$1 does not match its checksum, so nothing was installed"
    fi
    tar -xzf "$work/archive" -C "$work/bin" ralph || fail "$1 is not a release archive of ralph for this system"
}

build() {
    need cargo "install Rust (https://rustup.rs), or use --release or --archive"
    if [ -d "$1" ]; then kind=--path; else kind=--git; fi
    # With its folder on PATH, cargo gives no advice about a folder that is soon gone.
    PATH=$PATH:$work/bin cargo install --locked --root "$work" "$kind" "$1" ralph || fail "cannot build ralph from $1"
}

# A rename, since a running ralph cannot be overwritten, and a hook must never find half a program.
place() {
    [ ! -d "$folder/ralph" ] || fail "$folder/ralph is a folder; choose another place with --to"
    { mkdir -p -- "$folder" && cp -- "$work/bin/ralph" "$folder/.ralph-new"; } ||
        fail "cannot write to $folder; choose another place with --to"
    if ! version=$("$folder/.ralph-new" --version); then
        rm -f -- "$folder/.ralph-new"
        fail "that ralph does not run on this system, so nothing was installed"
    fi
    mv -f -- "$folder/.ralph-new" "$folder/ralph"
    printf 'Installed %s as %s\n' "$version" "$folder/ralph"
    case :$PATH: in
    *:"$folder":*) ;;
    *) printf 'Add %s to your PATH, to run it by name.\n' "$folder" ;;
    esac
}

method='' origin='' folder=$HOME/.local/bin clis=''
while [ $# -gt 0 ]; do
    case $1 in
    --source | --release | --archive | --to)
        [ -n "${2:-}" ] || fail "$1 needs a value"
        if [ "$1" = --to ]; then
            folder=$2
        else
            [ -z "$method" ] || fail "give only one of --source, --release and --archive"
            method=$1 origin=$2
        fi
        shift
        ;;
    -h | --help) usage && exit ;;
    '' | *[!A-Za-z]*) fail "unknown argument $1; see --help" ;;
    *) clis="$clis $1" ;;
    esac
    shift
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM
mkdir "$work/bin"

case $method in
--source) build "$origin" ;;
--archive) unpack "$origin" ;;
--release)
    target=$(this_target)
    origin=${origin%/}
    unpack "${origin%.git}/releases/latest/download/ralph-$target.tar.gz"
    ;;
*)
    checkout=$(dirname -- "$0")/..
    [ -f "$checkout/installers/install.sh" ] || fail "this script is not in a checkout; give --source, --release or --archive"
    build "$checkout"
    ;;
esac
place
# shellcheck disable=SC2086 # plain words
"$folder/ralph" install $clis
