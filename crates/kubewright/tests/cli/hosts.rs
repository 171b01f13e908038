//! The `hosts` provider, as far as it goes with no host.

use crate::User;

const EXAMPLE: &str = include_str!("../../../../examples/hosts.yaml");

pub(crate) fn hosts_with(keys: &str) -> User {
    let (built, _) = EXAMPLE.split_once("backup:").expect("the example has backups");
    User::with_file(format!("{built}{keys}\n"))
}

#[test]
fn the_examples_offline_plan_claims_each_host_and_warns_of_the_state() {
    let plan = hosts_with("").json("plan --offline -o json", 0);
    let changes = plan["changes"].as_array().unwrap().iter();
    let claims = changes.filter(|change| change["kind"] == "claim").map(|change| &change["name"]);
    assert_eq!(claims.collect::<Vec<_>>(), ["cp-a", "cp-b", "cp-c", "disk-a"]);
    let warnings = plan["warnings"].to_string();
    assert!(
        warnings.contains("`state.url`") && warnings.contains("`state.recipients`"),
        "{warnings}"
    );
}

#[test]
fn what_cannot_work_is_refused_before_any_host_is_asked() {
    let recipient = "age1qqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq";
    for (keys, cause) in [
        ("nodeDefaults: {machine: big}", "`nodeDefaults.machine` is not supported"),
        ("artifacts: {bundle: cluster.yaml}", "is not a bundle of kubewright"),
        ("artifacts: {agent: {arm64: cluster.yaml}}", "not a 64-bit Linux program"),
        ("hooks: [{name: a, when: before-join, ansible: lost.yml}]", "cannot read lost.yml"),
        (
            "nodeDefaults: {registries: {ghcr.io: {username: a, password: {env: LOST}}}}",
            "LOST is empty",
        ),
        ("state: {region: eu-west-1}", "has no `url`"),
        (&format!("state: {{recipients: [{recipient}]}}"), "mistyped"),
    ] {
        hosts_with(keys).fails("plan --offline", &[cause]);
    }
    User::with_file(EXAMPLE.replace("address: jump.example.com, ", ""))
        .fails("validate", &["the bastion has no `address`"]);
    let said = hosts_with("").run("plan --offline --waive all", 1).stderr;
    assert!(said.contains("the checks are system, "), "{said}");
}

#[test]
fn a_bundle_replaces_no_other_file() {
    let user = hosts_with(
        "artifacts: {mirrors: {files: 'http://127.0.0.1:1', images: 'http://127.0.0.1:1'}}",
    );
    let before = user.read("cluster.yaml");
    user.fails("bundle --out cluster.yaml", &["exists and is not a bundle"]);
    assert_eq!(user.read("cluster.yaml"), before);
}

#[test]
fn the_ways_to_the_nodes_need_the_state() {
    for command in ["ssh cp-a", "ssh-config", "inventory", "output"] {
        hosts_with("").fails(command, &["there is no state for the cluster rack"]);
    }
}
