#!/bin/sh
# Turns Debian into a node that starts quickly and leaves the host's kernel alone.
# It runs after spare-kernel.sh, in the same shell.
set -eu

# etcd runs as a pod, HAProxy in a container of its own, and nftables.service would flush the
# rules of Docker's resolver.
mask etcd.service haproxy.service nftables.service
# Nobody logs in, and nothing is installed after the image is made.
mask getty.target getty@.service console-getty.service getty-static.service \
    systemd-logind.service ldconfig.service systemd-sysusers.service systemd-firstboot.service \
    systemd-journal-catalog-update.service systemd-update-done.service
for timer in /usr/lib/systemd/system/*.timer; do mask "${timer##*/}"; done

systemctl --quiet enable containerd.service kubewright-dns.service
systemctl --quiet set-default multi-user.target

mkdir -p /opt/cni /etc/cni/net.d
ln -s /usr/lib/cni /opt/cni/bin

# systemd gives each node its own id, unless it finds one here or in D-Bus's file.
: >/etc/machine-id
rm -f /var/lib/dbus/machine-id

# Docker copies /var for every new node.
mkdir -p /opt/kubewright
mv /var/lib/dpkg /opt/kubewright/dpkg
ln -s /opt/kubewright/dpkg /var/lib/dpkg
rm -rf /var/cache/* /var/log/* /var/lib/apt/lists/* /var/lib/etcd /var/lib/systemd/catalog \
    /var/lib/systemd/deb-systemd-* /var/lib/pam /var/lib/ucf
