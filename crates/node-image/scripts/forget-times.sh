#!/bin/sh
# Makes the layers in /mnt the same whenever they are gathered.
set -eu
find /mnt -exec touch --no-dereference --date @0 {} +
