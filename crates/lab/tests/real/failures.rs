//! Faults that only a node can find.

use kubewright_lab::{Cluster, Running};

use crate::{assert_contains, assert_destroyed, assert_settled};

fn keys(setting: &str) -> String {
    format!("kubernetes:\n  version: 1.34.3\n  {setting}\ncontrolPlane: {{count: 1}}\n")
}

#[test]
fn soak_a_node_that_fails_says_why_and_a_mended_file_converges() {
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
