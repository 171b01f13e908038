//! `exposure`, and the checks of a plan, with no credentials.

use crate::{FILE, User};

const OPENSTACK: &str = include_str!("../../../../examples/openstack.yaml");

fn with_rule(rule: &str) -> User {
    User::with_file(OPENSTACK.replace("access:\n", &format!("access:\n  rules: [{rule}]\n")))
}

#[test]
fn the_examples_tables_show_what_their_files_ask_for() {
    let private = include_str!("../../../../examples/outscale-private.yaml");
    let tables =
        [OPENSTACK, private].map(|file| User::with_file(file).run("exposure --offline", 0).stdout);
    insta::assert_snapshot!(tables.join("\n"));
}

#[test]
fn one_connection_is_followed_or_its_blocks_are_named() {
    let user = User::with_file(OPENSTACK);
    let questions = [
        "198.51.100.7 --to control-plane:6443",
        "internet --to control-plane-2:6443",
        "workers-1 --to control-plane:2379",
        "control-plane --to pool:workers:8472/UDP",
    ];
    let answers =
        questions.map(|words| user.run(&format!("exposure --offline --from {words}"), 0).stdout);
    insta::assert_snapshot!(answers.join("\n"));
    user.fails(
        "exposure --offline --from moon --to workers:1",
        &["no machine, pool or role `moon`"],
    );
    user.fails("exposure --offline --from internet --to workers:70000", &["is not NODE:PORT"]);
    User::with_file(FILE).fails("exposure", &["the local provider has no security groups"]);
}

#[test]
fn a_plan_is_refused_or_warned_of_by_what_it_opens() {
    let rule = |port| format!("{{ports: [{port}], from: [0.0.0.0/0], to: [nodes]}}");
    with_rule(&rule(2379)).fails("plan --offline", &["etcd is open to the internet"]);
    with_rule(&rule(10250)).fails("plan --offline", &["a kubelet is open to the internet"]);
    let printed = with_rule(&rule(22)).run("plan --offline", 0);
    assert!(printed.stderr.contains("warning: SSH is open to the internet"), "{}", printed.stderr);
    assert!(printed.stdout.contains("\nThis widens exposure: the internet to workers on tcp 22"));

    let idle = "no add-on serves the ingress ports 80, 443";
    let warnings = |file: &str| User::with_file(file).run("plan --offline", 0).stderr;
    assert!(warnings(&OPENSTACK.replace("traefik: true", "traefik: false")).contains(idle));
    assert!(!warnings(OPENSTACK).contains(idle));
}
