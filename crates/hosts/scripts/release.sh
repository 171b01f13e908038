#!/bin/sh
# Takes the path of the claim, the cluster's id and the path of the agent.
# It can be cut short at any point, since the claim goes last.
set -eu
folder=${1%/*}
grep -qF "\"$2\"" "$1" || exit 75
if [ -x "$3" ]; then
    "$3" wipe "$2"
elif [ -e "$folder/ledger.json" ]; then
    echo "$3 is gone, and only it can undo what it did; copy kubewright-agent there" >&2
    exit 1
fi
find -H "$folder" -mindepth 1 -maxdepth 1 ! -path "$1" -exec rm -rf --one-file-system {} +
rm -f "$3" "$3".[0-9]* "$1"
rmdir "$folder" 2>/dev/null || true
