#!/bin/sh
# Packs a machine's programs into /mnt/packed. Those of conda-forge were extracted to /mnt.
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

# runc needs a newer libseccomp than most systems have, and gets one of its own. Its search path is
# a placeholder for conda to fill in; ours is as long as the part that it replaces.
own=usr/local/lib/kubewright
placeholder='/home/conda/feedstock_root\(/build_artifacts/runc_[0-9]*/_h_env_[a-z_]*/lib:\)'
install -D /usr/lib/x86_64-linux-gnu/libseccomp.so.2 "/mnt/$own/libseccomp.so.2"
LC_ALL=C sed --in-place "s|$placeholder|/$own\\x00\\1|" /mnt/usr/local/sbin/runc
pack runc.tar.gz /mnt/usr/local sbin/runc lib/kubewright/libseccomp.so.2
