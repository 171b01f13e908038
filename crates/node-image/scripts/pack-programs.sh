#!/bin/sh
# Packs a machine's programs into /mnt/packed. Those of Kubernetes were extracted to /mnt.
# The same programs always give the same bytes.
set -eu

# pack ARCHIVE FOLDER FILE...
pack() {
    archive=$1 folder=$2
    shift 2
    tar --create --file "/mnt/packed/$archive" --use-compress-program 'gzip -1 -n' \
        --mtime @0 --owner 0 --group 0 --numeric-owner --dereference --directory "$folder" "$@"
}

mkdir /mnt/packed
pack kubernetes.tar.gz /mnt/usr/local/bin kubeadm kubelet kubectl
pack containerd.tar.gz /usr/bin containerd containerd-shim-runc-v2 ctr
pack cni-plugins.tar.gz /usr/lib/cni bridge host-local loopback portmap
