# tests/release/common.sh - what the scripts of this folder share. Each takes one argument, a
# directory that it makes afresh and works in.
# shellcheck shell=bash
set -euo pipefail

if (($# != 1)) || [[ $1 == -* ]]; then
	echo "usage: $0 WORK_DIR" >&2
	exit 2
fi

say() {
	local stat
	read -ra stat </proc/$$/stat
	printf '%s: %s (at %d s, %d s of CPU)\n' "${0##*/}" "$*" "$SECONDS" \
		$(((stat[15] + stat[16]) / 100))
}

fail() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# Shows a step's output only if it fails.
quietly() {
	"$@" >"$work/step.log" 2>&1 || {
		tail -n 100 "$work/step.log" >&2
		fail "failed: $*"
	}
}

source=$(cd "$(dirname "$0")/../.." && pwd)
[[ -f $source/configure ]] || fail "there is no configure yet: run './quickstart build'"
if [[ -e $1 && ! -e $1/step.log && -n $(ls -A "$1") ]]; then
	fail "$1 holds other files: name a new directory"
fi
[[ ! -e $1 ]] || chmod -R u+w "$1"
rm -rf "$1"
mkdir -p "$1"
cd "$1"
work=$PWD
: >step.log
MAKEFLAGS=-j$(nproc)
export MAKEFLAGS
# Libtool under bash takes as long for a file as the compiler does.
export CONFIG_SHELL=/bin/sh
