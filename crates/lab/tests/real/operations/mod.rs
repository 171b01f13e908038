//! Years in the life of one cluster. The checks share it, since each would take minutes to set up.

mod backups;
mod certificates;
mod faults;
mod repairs;
mod upgrade;

use kubewright_lab::s3::S3;
use kubewright_lab::{Cluster, HIGHLY_AVAILABLE, Running};
use serde_json::Value;

use crate::{assert_settled, stage};

const FIRST: &str = "control-plane-1";

fn upgraded_cluster() -> Cluster {
    let keys = HIGHLY_AVAILABLE.replace("1.34.3", "1.33.4");
    let mut cluster = Cluster::new("years", &format!("{keys}upgrade: {{drainTimeout: 20s}}\n"));
    cluster.variables = vec![("ACCESS", S3::ACCESS_KEY.into()), ("SECRET", S3::SECRET_KEY.into())];
    cluster.apply();
    cluster.connect();
    stage("upgrade", || upgrade::loses_no_write_and_resumes(&cluster));
    cluster
}

#[test]
fn a_cluster_is_upgraded_repaired_backed_up_and_restored() {
    let cluster = &upgraded_cluster();
    stage("repair", || repairs::the_first_control_plane_is_deleted_and_comes_back(cluster));
    stage("restore", || backups::all_is_lost_but_the_bucket_and_the_key(cluster));
}

#[test]
fn soak_an_upgraded_cluster_renews_its_certificates_and_drains_a_pool() {
    let cluster = &upgraded_cluster();
    stage("renewal", || certificates::agents_renew_one_at_a_time(cluster));
    stage("drain", || repairs::a_drain_names_the_budget_and_resumes(cluster));
}

#[test]
fn soak_a_single_node_is_mended_renewed_restored_and_scaled() {
    let keys = "kubernetes: {version: 1.34.3}\ncontrolPlane: {count: 1}\n\
                backup: {url: 'file:///var/backups/kubewright'}\n";
    let cluster = &Cluster::new("single", keys);
    cluster.apply();
    cluster.connect();

    stage("drift", || repairs::drift_shows_in_the_plan_and_is_mended(cluster));
    stage("expiry", || certificates::expired_ones_are_renewed_with_the_api_down(cluster));
    stage("recovery", || backups::lost_state_is_recovered(cluster));
    stage("rollback", || backups::a_restore_in_place_ends_old_watches(cluster));
    stage("scaling", || repairs::control_planes_go_from_one_to_three_and_back(cluster));
    crate::assert_destroyed(cluster);
}

#[track_caller]
fn edit(cluster: &Cluster, old: &str, new: &str) {
    let text = std::fs::read_to_string(cluster.path("cluster.yaml")).expect("there is a file");
    crate::assert_contains(&text, old);
    cluster.write("cluster.yaml", &text.replace(old, new));
}

#[track_caller]
fn create(cluster: &Cluster, manifest: &Value) {
    let mut kubectl = cluster.command(cluster.path("kubectl"));
    Running::start(kubectl.args(["apply", "-f", "-"]), &manifest.to_string()).wait().output();
}

#[track_caller]
fn assert_members(cluster: &Cluster, wanted: usize) {
    assert_settled(cluster);
    let etcdctl = "cd /etc/kubernetes/pki/etcd; \
                   etcdctl --cacert ca.crt --cert peer.crt --key peer.key member list";
    let members = cluster.on(FIRST, etcdctl).output();
    let is_voter = |line: &str| line.contains(", started, ") && line.ends_with("false");
    assert!(members.lines().count() == wanted && members.lines().all(is_voter), "{members}");
    assert_eq!(cluster.status(0)["etcd"]["healthyMembers"], wanted);
}
