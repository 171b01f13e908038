//! Faults that only a node can find.

use kubewright_lab::{Cluster, Running, eventually};

use crate::{assert_contains, assert_destroyed, assert_settled};

fn keys(setting: &str) -> String {
    format!("kubernetes:\n  version: 1.34.3\n  {setting}\ncontrolPlane: {{count: 1}}\n")
}

#[test]
fn a_node_that_fails_says_why_and_a_mended_file_converges() {
    let cluster = &Cluster::new("failing", &keys(""));
    let cases = [
        ("kubelet: {config: {maxPodz: 5}}", r#"unknown field "maxPodz""#),
        ("kubelet: {extraArgs: {no-such-flag: x}}", "unknown flag: --no-such-flag"),
        ("apiServer: {extraArgs: {event-ttl: soon}}", r#"invalid duration "soon""#),
        ("kubeProxy: {config: { detectLocalMode: BridgeInterface}}", "must not be empty"),
    ];
    for (setting, log_line) in cases {
        cluster.set_keys(&keys(setting));
        let stderr = cluster.kubewright("apply --yes").with_code(1).stderr;
        let (_, error) = stderr.split_once("\nerror: ").unwrap();
        assert!(error.contains("control-plane-1") || error.contains("kube-proxy"), "{error}");
        assert_contains(error, log_line);
    }

    cluster.set_keys(&keys(""));
    let mut on_terminal = cluster.command("script");
    on_terminal.env("TERM", "xterm").env("KUBEWRIGHT_BIN", Cluster::binary());
    on_terminal.args(["--quiet", "--return", "--command"]);
    on_terminal.args([r#"stty cols 100 rows 30; "$KUBEWRIGHT_BIN" apply"#, "/dev/null"]);
    let screen = Running::start(&mut on_terminal, "y\n").wait().output();
    assert_contains(&screen, "Make these changes? [y/N]");
    let redrawn = screen.matches("\x1b[1mcontrol-plane-1").count();
    assert!(redrawn > 10, "the node has no live line:\n{screen}");
    assert_settled(cluster);
    assert_destroyed(cluster);
}

#[test]
fn lost_etcd_data_starts_no_empty_cluster_and_foreign_data_is_not_served() {
    let (cluster, node) = (&Cluster::new("etcd", &keys("")), "control-plane-1");
    cluster.apply();
    let without_etcd = |script: &str| {
        let stop = "systemctl stop kubelet; pkill -9 -x etcd || true; rm -rf /var/lib/etcd/member";
        cluster.on(node, &format!("{stop}\n{script}\nsystemctl start kubelet")).output();
    };

    without_etcd("");
    let refused = "grep -r 'cannot fetch cluster info from peer urls' /var/log/pods";
    eventually(|| cluster.on(node, refused).result());
    cluster.status(3);

    without_etcd(
        "etcd --data-dir /var/lib/etcd >/dev/null 2>&1 &
        until etcdctl put a b; do sleep 0.2; done; kill $!; wait",
    );
    let stopped = "test -e /var/lib/kubewright/quarantine/etcd.yaml && ! pgrep -x etcd";
    eventually(|| cluster.on(node, stopped).result());
    assert_contains(&cluster.status(3)["problems"].to_string(), "belongs to another cluster");
    assert_contains(
        &cluster.kubewright("apply --yes").with_code(1).stderr,
        "but this cluster's etcd",
    );
    assert_destroyed(cluster);
}
