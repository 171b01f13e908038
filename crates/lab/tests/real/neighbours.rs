//! Two clusters of one node, side by side.

use kubewright_lab::{Cluster, docker};

use crate::{assert_destroyed, assert_page_is_served, assert_settled, start_web_and_client};

#[test]
fn each_version_runs_pods_on_one_node_and_destroy_spares_a_similar_name() {
    let [first, second] = &[("pair", "1.34.3"), ("pair-2", "1.33.4")].map(|(name, version)| {
        let keys = format!("kubernetes: {{version: {version}}}\ncontrolPlane: {{count: 1}}\n");
        let cluster = Cluster::new(name, &keys);
        cluster.apply();
        assert_eq!(cluster.status(0)["nodes"][0]["version"], version);
        cluster.connect();
        start_web_and_client(&cluster, [None, None]);
        cluster
    });
    let spared = docker::resources(Some(&second.label()));
    assert_eq!(spared.len(), 5);
    assert_settled(first);
    // On cgroup v1, SIGKILL alone does not end a frozen pod.
    let tasks = "ctr --namespace k8s.io tasks";
    first
        .on("control-plane-1", &format!("{tasks} pause $({tasks} list --quiet | head -1)"))
        .output();
    assert_destroyed(first);
    assert_eq!(docker::resources(Some(&second.label())), spared);
    assert_settled(second);
    assert_page_is_served(second);
    assert_destroyed(second);
}
