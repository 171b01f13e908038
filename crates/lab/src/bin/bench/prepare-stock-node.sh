#!/bin/sh
# Gives a blank node a kubelet unit and a static pod network.
# Arguments: this node's address, then the addresses of all nodes.
set -eu

own=$1
shift

cat >/etc/systemd/system/kubelet.service <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS \
    --kubeconfig=/etc/kubernetes/kubelet.conf \
    --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf
Restart=always
RestartSec=1
END

# A node's pod range and tunnel follow from the last number of its address.
pods() { echo "10.42.${1##*.}.0"; }
mac() { printf '02:00:00:00:00:%02x' "${1##*.}"; }

mtu=$(($(cat /sys/class/net/eth0/mtu) - 50))
cat >/etc/cni/net.d/10-pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "isDefaultGateway": true,
  "mtu": $mtu, "ipam": {"type": "host-local", "subnet": "$(pods "$own")/24"}}]}
END
ip route add 10.43.0.0/16 dev eth0
nft 'add table ip pods; add chain ip pods leaving { type nat hook postrouting priority 110; };
    add rule ip pods leaving ip saddr 10.42.0.0/16 ip daddr != 10.42.0.0/16 masquerade'
ip link add tunnel address "$(mac "$own")" up type vxlan id 1 dstport 8472 local "$own" nolearning
ip address add "$(pods "$own")/32" dev tunnel
for peer; do
    if [ "$peer" = "$own" ]; then continue; fi
    ip neighbour add "$(pods "$peer")" lladdr "$(mac "$peer")" dev tunnel
    bridge fdb add "$(mac "$peer")" dev tunnel dst "$peer"
    ip route add "$(pods "$peer")/24" via "$(pods "$peer")" dev tunnel onlink
done
