#!/bin/sh
# Sets ralph up in Codex. Usage: setup-codex-hook.sh [--dry-run]
set -eu

if ! command -v ralph >/dev/null 2>&1; then
    echo "setup-codex-hook.sh: ralph is not on PATH; install it first (see README.md)" >&2
    exit 2
fi
exec ralph install codex "$@"
