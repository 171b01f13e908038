#!/bin/sh
# On cgroup v1 a frozen process outlives SIGKILL, and Docker then cannot remove its node.
# runc freezes each container for a moment as it starts, so runc has to end first.
[ -d /sys/fs/cgroup/freezer ] && [ -d /run/systemd/system ] || exit 0
systemctl kill --signal=KILL containerd
find /sys/fs/cgroup/freezer/ -mindepth 2 -name freezer.state | while IFS= read -r state; do
    echo THAWED >"$state"
done
