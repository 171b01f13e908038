#!/bin/sh
# Keeps a container's systemd away from the machine that runs Docker.
set -eu

mask() {
    systemctl --quiet mask "$@"
}

# They would change the host's kernel or devices.
mask systemd-udevd.service systemd-udev-trigger.service systemd-modules-load.service \
    modprobe@.service kmod-static-nodes.service systemd-sysctl.service systemd-binfmt.service \
    proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount systemd-remount-fs.service \
    systemd-pstore.service systemd-random-seed.service systemd-journald-audit.socket \
    sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
    sys-fs-fuse-connections.mount dev-hugepages.mount
