//! Certificates that run out.

use kubewright_lab::{Cluster, Writer, eventually};

use super::FIRST;
use crate::{assert_contains, assert_settled};

/// Signs each leaf again, to end this long from now.
fn age(cluster: &Cluster, node: &str, leaves: &str, left: &str) {
    let script = format!(
        "cd /etc/kubernetes/pki; end=$(date -u -d '{left}' +%Y%m%d%H%M%SZ)
        for leaf in {leaves}; do
            case $leaf in *etcd*) ca=etcd/ca ;; *) ca=ca ;; esac
            openssl x509 -in $leaf.crt -CA $ca.crt -CAkey $ca.key -out new.crt \
                -not_before 20200101000000Z -not_after $end
            mv new.crt $leaf.crt
        done"
    );
    cluster.on(node, &script).output();
}

pub(super) fn agents_renew_one_at_a_time(cluster: &Cluster) {
    let (nodes, writer) =
        (["control-plane-2", "control-plane-3"], Writer::start(cluster, "renewal"));
    for node in nodes {
        cluster.on(node, "systemctl stop kubewright-agent").output();
        age(cluster, node, "apiserver", "10 days");
    }
    assert_contains(
        &cluster.status(3)["warnings"].to_string(),
        "certificate apiserver on control-plane-2 expires",
    );
    for node in nodes {
        cluster.on(node, "systemctl start kubewright-agent").output();
    }
    let is_renewed = "openssl x509 -in /etc/kubernetes/pki/apiserver.crt -checkend 30000000";
    for node in nodes {
        eventually(|| cluster.on(node, is_renewed).result());
    }
    cluster.await_healthy();
    // Two at once would have cost the quorum for much longer.
    let gap = writer.finish(cluster);
    assert!(gap.as_secs() < 8, "{gap:?}");
    assert_settled(cluster);
}

pub(super) fn expired_ones_are_renewed_with_the_api_down(cluster: &Cluster) {
    cluster.on(FIRST, "systemctl stop kubewright-agent").output();
    let leaves = "apiserver apiserver-etcd-client etcd/server etcd/peer etcd/healthcheck-client";
    age(cluster, FIRST, leaves, "-1 day");
    eventually(|| cluster.kubectl(&["get", "nodes"]).result().err().ok_or_else(String::new));
    assert_contains(&cluster.status(3)["problems"].to_string(), "has expired");
    assert_eq!(cluster.kubewright("certs list").output().matches("expired").count(), 5);

    cluster.kubewright("certs renew --yes").output();
    assert!(!cluster.kubewright("certs list").output().contains("expired"));
    cluster.kubectl(&["get", "nodes"]).output();
    assert_settled(cluster);
}
