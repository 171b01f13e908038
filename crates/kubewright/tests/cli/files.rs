//! `init`, `validate`, and bad cluster files.

use crate::{FILE, User};

#[test]
fn init_writes_a_valid_file_for_every_provider_and_replaces_none() {
    for provider in ["local", "hosts", "aws", "openstack", "outscale"] {
        let user = User::new();
        user.run(&format!("init --provider {provider} shop"), 0);
        assert_eq!(user.json("validate -o json", 0)["valid"], true);
        let written = user.read("cluster.yaml");
        user.fails("init --provider local other", &["cluster.yaml exists"]);
        assert_eq!(user.read("cluster.yaml"), written);
    }
}

#[test]
fn all_mistakes_are_shown_at_once_each_at_its_line() {
    let mistakes = "controlPlane: {count: 2}\nnetwrk: {}\n";
    let user =
        User::with_file(FILE.replace("1.34.3", "1.30").replace("demo", "My_Demo") + mistakes);
    insta::assert_snapshot!(user.fails("validate", &[]));
    let report = user.json("validate -o json", 1);
    let lines: Vec<_> = report["problems"].as_array().unwrap().iter().map(|p| &p["line"]).collect();
    assert_eq!(lines, [2, 6, 7, 8]);
}

#[test]
fn overlapping_pod_service_and_node_ranges_are_refused_before_anything_is_made() {
    let overlaps = [
        "{pods: 10.0.0.0/16, services: 10.0.128.0/20}",
        "{cidr: 10.42.7.0/24}",
        "{cidr: 10.0.0.0/24, services: 10.0.0.0/16}",
    ];
    for network in overlaps {
        let user = User::with_file(format!("{FILE}network: {network}\n"));
        user.fails("apply --yes", &["overlaps", "cluster.yaml:7"]);
        assert_eq!(fs_err::read_dir(user.path("")).unwrap().count(), 1);
    }
}

#[test]
fn a_missing_or_endless_file_is_refused() {
    let user = User::new();
    user.fails("plan", &["cannot read cluster.yaml"]);
    user.fails("validate -f /dev/zero", &["1 MiB"]);
}

#[test]
fn a_file_saved_on_windows_gives_the_same_plan() {
    let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n").replace("1.34.3", "v1.34.3"));
    let plan = |text: &str| User::with_file(text).json("plan --offline -o json", 0);
    assert_eq!(plan(&windows), plan(FILE));
}

#[test]
fn named_files_are_read_by_plan_from_beside_the_cluster_file() {
    let user = User::new();
    let files = "nodeDefaults:\n  files: [{path: /etc/motd, source: motd}]\n";
    user.write("site/a.yaml", format!("{FILE}{files}"));
    user.write("motd", "in the wrong folder");
    user.run("validate -f site/a.yaml", 0);
    user.fails("plan --offline -f site/a.yaml", &["cannot read motd", "site/a.yaml:8"]);
    user.write("site/motd", "hello");
    user.run("plan --offline -f site/a.yaml", 0);
}
