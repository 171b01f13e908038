//! Nodes that are lost, edited, added and removed.

use kubewright_lab::{Cluster, Writer, docker, eventually};

use super::{FIRST, assert_members, edit};
use crate::{assert_contains, assert_settled};

pub(super) fn the_first_control_plane_is_deleted_and_comes_back(cluster: &Cluster) {
    let (etcd, writer) =
        (cluster.status(0)["etcd"]["id"].clone(), Writer::start(cluster, "repair"));
    docker::run(&["rm", "--force", "--volumes", &cluster.container(FIRST)]).output();
    // The others first have to elect a leader, if this was it.
    eventually(|| cluster.kubectl(&["label", "--overwrite", "service", "shop", "a=b"]).result());
    let said = cluster.apply().stderr;
    let place = |step| said.find(step).unwrap_or_else(|| panic!("no {step} in:\n{said}"));
    assert!(
        place("delete etcd-member control-plane-1: done")
            < place("start control-plane control-plane-1: started")
    );
    writer.finish(cluster);
    assert_members(cluster, 3);
    assert_eq!(cluster.status(0)["etcd"]["id"], etcd);
    // Read through the new member alone.
    let own = "kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://127.0.0.1:6443";
    cluster.on(FIRST, &format!("{own} get configmap upgrade-0")).output();
    let peers = cluster.on(FIRST, "grep -- --initial-cluster= /etc/kubernetes/manifests/etcd.yaml");
    assert!(!peers.output().contains(','), "with an emptied folder it would find its peers");
}

pub(super) fn lost_data_starts_no_empty_cluster_and_foreign_data_is_not_served(cluster: &Cluster) {
    let without_etcd = |script: &str| {
        // As in a reboot. A kubelet waits minutes for an API server that has outlived its etcd.
        let stop = "systemctl stop kubelet; pkill -9 -x 'etcd|kube-apiserver' || true";
        let lose = "rm -rf /var/lib/etcd/member";
        cluster.on(FIRST, &format!("{stop}\n{lose}\n{script}\nsystemctl start kubelet")).output();
    };

    without_etcd("");
    let refused = "grep -r 'cannot fetch cluster info from peer urls' /var/log/pods";
    eventually(|| cluster.on(FIRST, refused).result());
    assert_contains(&cluster.status(3)["problems"].to_string(), "its etcd data is lost");
    assert_contains(&cluster.kubewright("apply --yes").with_code(1).stderr, "kubewright restore");

    without_etcd(
        "etcd --data-dir /var/lib/etcd >/dev/null 2>&1 &
        until etcdctl put a b; do sleep 0.2; done; kill $!; wait",
    );
    eventually(|| cluster.on(FIRST, "ls /var/lib/kubewright/quarantine/etcd.yaml").result());
    // The kubelet has not reached the API, so left to itself it would end neither.
    let stop = "timeout 20 sh -c 'while pgrep -x \"etcd|kube-apiserver\"; do sleep 0.2; done'";
    cluster.on(FIRST, stop).output();
    let problems = || cluster.status(3)["problems"].to_string();
    eventually(|| {
        let problems = problems();
        problems.contains("belongs to another cluster").then_some(()).ok_or(problems)
    });
    let refusal = cluster.kubewright("apply --yes").with_code(1).stderr;
    assert_contains(&refusal, "but this cluster's etcd");
}

pub(super) fn a_drain_names_the_budget_and_resumes(cluster: &Cluster) {
    let budget = |least| {
        let patch = format!(r#"--patch={{"spec": {{"minAvailable": {least}}}}}"#);
        cluster.kubectl(&["patch", "pdb", "shop", &patch]).output()
    };
    budget(2);
    // The upgrade drained workers-2 last, so the shop is on workers-1.
    edit(cluster, "workers: {count: 2}", "workers: {count: 0}, tills: {count: 1}");
    assert_contains(&cluster.kubewright("apply --yes").with_code(1).stderr, "--allow-destroy");
    let said = cluster.kubewright("apply --yes --allow-destroy").with_code(1).stderr;
    assert_contains(
        &said,
        "is protected by PodDisruptionBudget default/shop (0 disruptions allowed)",
    );
    assert_contains(&said, "it resumes at workers-1");
    budget(1);
    edit(cluster, "drainTimeout: 20s", "drainTimeout: 3m");
    cluster.kubewright("apply --yes --allow-destroy").output();
    assert_settled(cluster);
    let nodes = cluster.kubectl(&["get", "nodes", "-oname"]).output();
    assert!(nodes.lines().count() == 4 && !nodes.contains("workers"), "{nodes}");
}

pub(super) fn drift_shows_in_the_plan_and_is_mended(cluster: &Cluster) {
    let harm = "echo '# mine' >>/etc/systemd/system/kubelet.service; \
                rm /etc/kubewright/api-server/audit-policy.yaml; systemctl stop kubewright-proxy";
    cluster.on(FIRST, harm).output();
    let plan = cluster.kubewright("plan --detailed-exitcode").with_code(2).stdout;
    for drift in [
        "kubelet.service was edited",
        "audit-policy.yaml is missing",
        "kubewright-proxy is stopped",
    ] {
        assert_contains(&plan, drift);
    }
    cluster.on(FIRST, "rm /etc/kubernetes/manifests/kube-scheduler.yaml").output();
    assert_contains(&cluster.apply().stderr, "kube-scheduler.yaml is missing");
    assert_settled(cluster);
    cluster.on(FIRST, "grep mine /etc/systemd/system/kubelet.service").with_code(1);
}

pub(super) fn control_planes_go_from_one_to_three_and_back(cluster: &Cluster) {
    let writer = Writer::start(cluster, "scaling");
    edit(cluster, "count: 1", "count: 3");
    cluster.apply();
    assert_members(cluster, 3);
    edit(cluster, "count: 3", "count: 1");
    cluster.kubewright("apply --yes --allow-destroy").output();
    assert_members(cluster, 1);
    writer.finish(cluster);
    assert_eq!(cluster.kubectl(&["get", "nodes", "-oname"]).output(), "node/control-plane-1\n");
}
