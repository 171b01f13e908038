#!/bin/sh
# Takes the path of the claim and its text. Of two clusters that try at once, one gets the machine.
set -eu
trap 'rm -f "$1.$$"' EXIT
mkdir -p "${1%/*}"
printf '%s\n' "$2" >"$1.$$"
sync "$1.$$"
ln "$1.$$" "$1" || exit 75
