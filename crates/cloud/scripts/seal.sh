#!/bin/sh
# Takes a machine's identity and keys off its disk, so that each copy makes its own.
# Takes the user that we log in as. Nobody can log in afterwards.
set -eu
home=$(getent passwd "$1" | cut -d: -f6)

# This removes the user data too, and with it the first host key.
cloud-init clean --logs
rm -f /etc/ssh/ssh_host_* /etc/ssh/kubewright_host_key*
rm -f /root/.ssh/authorized_keys "$home/.ssh/authorized_keys"
rm -f /var/lib/systemd/random-seed /var/lib/systemd/credential.secret /var/lib/dhcp/*.leases
rm -rf /var/lib/containerd/io.containerd.grpc.v1.introspection /var/log/journal/*
[ -L /var/lib/dbus/machine-id ] || rm -f /var/lib/dbus/machine-id
# systemd mounts an id over the file if it could not write there at boot.
if mountpoint -q /etc/machine-id; then umount /etc/machine-id; fi
: >/etc/machine-id
sync
# Not every disk can forget its free blocks.
fstrim --all 2>/dev/null || true
