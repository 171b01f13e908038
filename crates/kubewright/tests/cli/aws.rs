//! What is checked of a file for AWS with no credentials.

use crate::User;

const FILE: &str = "\
version: 1
name: demo
provider: {aws: {region: eu-west-1}}
kubernetes: {version: 1.34.3}
";
const ACCESS: &str = "access: {ssh: {from: [198.51.100.0/24]}}\n";

#[test]
fn the_starter_file_is_planned_offline() {
    let user = User::new();
    user.run("init --provider aws", 0);
    let plan = user.run("plan --offline", 0).stdout;
    for step in ["nat-gateway", "launch-template", "bastion", "join-configuration", "new-workers-2"]
    {
        assert!(plan.contains(step), "{plan}");
    }
}

#[test]
fn validate_refuses_a_playbook_before_a_machine_joins_by_itself() {
    let user =
        User::with_file(format!("{FILE}hooks: [{{name: a, when: before-join, ansible: a.yml}}]"));
    user.fails("validate", &["join by themselves", "use a `script`", "cluster.yaml:5"]);
}

#[test]
fn a_way_in_needs_its_from_and_no_key_is_ignored() {
    let access = |more: &str| ACCESS.replace("}}", &format!("}}, {more}}}"));
    let cases = [
        (String::new(), "`access.ssh` has no `from`"),
        (access("api: {exposure: public}"), "`access.api` has no `from`"),
        (access("ingress: {loadBalancer: true}"), "`access.ingress` has no `from`"),
        (access("rules: [{ports: [1], from: [nodes], to: [10.0.0.0/8]}]"), "`to` takes no range"),
        (access("api: {endpoint: 'lb.example.com:443'}"), "not supported on the aws provider"),
        (
            ACCESS.replace("from:", "via: direct, from:"),
            "cannot reach `controlPlane` in a private subnet",
        ),
        (format!("{ACCESS}backup: {{url: 'file:///srv'}}"), "a folder would go with its machine"),
        (format!("{ACCESS}network: {{cidr: 10.0.0.0/24}}"), "cannot be cut into subnets"),
    ];
    for (keys, reason) in cases {
        User::with_file(format!("{FILE}{keys}")).fails("plan --offline", &[reason]);
    }
}
