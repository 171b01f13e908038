//! The public example: control planes with chosen and public addresses, finished by a playbook.

use kubewright_lab::cloud::Source;

use super::{Site, example};
use crate::{assert_contains, assert_settled, stage, start_web_and_client, text};

#[test]
fn soak_a_cluster_comes_up_through_its_control_plane_and_the_playbook_runs() {
    let keys = example(include_str!("../../../../../examples/outscale-public.yaml"))
        .replace("count: 2", "count: 1");
    let site = &Site::start("open", &keys);
    let user = &site.user;
    std::fs::create_dir(user.path("playbooks")).expect("the folder is new");
    user.write(
        "playbooks/harden.yaml",
        include_str!("../../../../../examples/playbooks/harden.yaml"),
    );
    stage("apply", || drop(user.apply()));
    assert_settled(user);
    site.connect();
    site.assert_routes(&["control-plane-1", "workers-1"]);
    start_web_and_client(user, [Some("control-plane-1"), Some("workers-1")]);
    let settings = |node| user.kubewright(&format!("ssh {node} -- sudo sshd -T")).output();
    assert_contains(&settings("control-plane-1"), "permitrootlogin no");
    assert!(!settings("workers-1").contains("permitrootlogin no"));

    let vm = site.vm("control-plane-1");
    let id = user.kubectl(&[
        "get",
        "node",
        "control-plane-1",
        "-ojsonpath={.spec.providerID} {.status.addresses[0].address}",
    ]);
    assert_eq!(id.output(), format!("aws:///eu-west-2a/{} 10.0.0.10", text(&vm["VmId"])));
    site.account.on(&text(&vm["VmId"]), "systemd-run python3 -m http.server 30080").output();
    let address = &text(&vm["PublicIp"]);
    kubewright_lab::eventually(|| {
        user.run("curl", &["-fsS", &format!("http://{address}:30080/")]).result()
    });
    for (from, port) in
        [(Source::Stranger, 30080), (Source::Stranger, 22), (Source::Operator, 2379)]
    {
        assert!(!site.account.probe(from, address, port), "from {from:?} to {port}");
    }
    site.assert_destroyed();
}
