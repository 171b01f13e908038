//! Charts, manifests and Rancher, on one node.

mod charts;
mod manifests;
mod rancher;

use kubewright_lab::Cluster;
use serde_json::Value;

use crate::{assert_settled, stage, text};

const KEYS: &str = "kubernetes: {version: 1.34.3}\ncontrolPlane: {count: 1}\n";

fn set_addons(cluster: &Cluster, addons: &str) {
    cluster.set_keys(&format!("{KEYS}addons: {addons}\n"));
}

fn kubectl(cluster: &Cluster, words: &str) -> String {
    cluster.kubectl(&words.split(' ').collect::<Vec<_>>()).output()
}

fn exists(cluster: &Cluster, words: &str) -> bool {
    !kubectl(cluster, &format!("get {words} --ignore-not-found")).is_empty()
}

/// Each as `ACTION KIND: DETAIL`.
fn planned(cluster: &Cluster) -> Vec<String> {
    let plan: Value =
        serde_json::from_str(&cluster.kubewright("plan -o json").output()).expect("it is JSON");
    let line = |change: &Value| {
        let [action, kind, detail] = ["action", "kind", "detail"].map(|key| text(&change[key]));
        format!("{action} {kind}: {detail}")
    };
    plan["changes"].as_array().into_iter().flatten().map(line).collect()
}

/// The plan is just this, and is empty once it has been applied.
#[track_caller]
fn assert_applies(cluster: &Cluster, changes: &[&str]) {
    assert_eq!(planned(cluster), changes);
    cluster.apply();
    assert_eq!(planned(cluster), [""; 0]);
}

#[test]
fn addons_are_installed_changed_mended_and_removed_and_rancher_lists_the_cluster() {
    let mut cluster = Cluster::new("addons", KEYS);
    crate::copy_chart(&cluster, "shop");
    set_addons(&cluster, "{charts: {shop: {chart: ./shop, namespace: shop}}}");
    stage("apply", || drop(cluster.apply()));
    assert_settled(&cluster);
    cluster.connect();
    stage("charts", || charts::change_and_mend(&cluster));
    stage("a repository", || charts::from_a_repository(&cluster));
    stage("manifests", || manifests::change_mend_and_prune(&cluster));
    stage("a controller that has gone", || {
        kubectl(
            &cluster,
            "taint node control-plane-1 node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule",
        );
        assert_applies(
            &cluster,
            &["update node-object: it no longer waits for a cloud's controller"],
        );
    });
    stage("Rancher", || rancher::register_and_destroy(&mut cluster));
}
