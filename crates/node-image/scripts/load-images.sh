#!/bin/sh
# Loads the pod images, whose archive was extracted to the volume /mnt, into containerd.
#
# Docker copies /var for every new node, so only containerd's metadata stays there. The unpacked
# layers go to /opt, where all nodes share them, and links take their place.
set -eu
export CONTAINERD_NAMESPACE=k8s.io

# The root of the container may be an overlay itself, on which containerd cannot unpack.
state=/mnt/containerd
containerd --root $state --log-level error &
daemon=$!
timeout 60 sh -c 'until ctr version >/dev/null 2>&1; do sleep 0.1; done'

tar -C /mnt --exclude ./containerd -c . | ctr images import --discard-unpacked-layers -
# The kubelet must never collect an image that no registry can give back.
images=$(ctr images list --quiet)
for image in $images; do
    ctr images label "$image" io.cri-containerd.pinned=pinned >/dev/null
done
# Deleting a lease in this way waits for the garbage collector, which removes the packed layers.
ctr leases create --id collect >/dev/null
ctr leases delete --sync collect >/dev/null
kill $daemon
wait $daemon

mkdir -p /opt/kubewright/layers
for snapshot in "$state"/io.containerd.snapshotter.v1.overlayfs/snapshots/*; do
    layer=/opt/kubewright/layers/${snapshot##*/}
    mv "$snapshot/fs" "$layer"
    ln -s "$layer" "$snapshot/fs"
done
rm -rf /var/lib/containerd /run/containerd
mv $state /var/lib/containerd
