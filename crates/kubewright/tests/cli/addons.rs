//! What is checked of add-ons with no cluster.

use crate::{FILE, User};

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: menu\n";

fn with_addons(addons: &str) -> User {
    User::with_file(format!("{FILE}addons: {addons}\n"))
}

/// Each as `KIND NAME: DETAIL`.
fn planned(user: &User) -> Vec<String> {
    let plan = user.json("plan --offline -o json", 0);
    let changes = plan["changes"].as_array().expect("it is a list").iter();
    let texts = changes
        .map(|change| ["kind", "name", "detail"].map(|key| change[key].as_str().expect(key)));
    let texts = texts.filter(|[kind, ..]| ["chart", "manifests", "rancher-cluster"].contains(kind));
    texts.map(|[kind, name, detail]| format!("{kind} {name}: {detail}")).collect()
}

#[test]
fn a_folder_of_manifests_is_read_as_people_keep_it() {
    let user = with_addons("{manifests: [k8s/]}");
    user.write(
        "k8s/a.YML",
        format!("\u{feff}---\n# A note.\n---\n{MAP}---\n").replace('\n', "\r\n"),
    );
    let list = r#"{"kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key", "namespace": "shop"}, "stringData": {"a": "hunter2"}}]}"#;
    user.write("k8s/deep/b.json", list);
    for other in ["README.md", "._a.yaml", "a.yaml~", ".git/c.yaml"] {
        user.write(&format!("k8s/{other}"), b"\xff not: [yaml");
    }
    assert_eq!(planned(&user), ["manifests demo: ConfigMap menu is new, Secret shop/key is new"]);
}

#[test]
fn a_bad_manifest_is_named_and_its_text_is_not_quoted() {
    let large = format!("{MAP}# {}", "x".repeat(8 << 20));
    let cases: [(&[u8], _); 6] = [
        (b"\n", "k8s/b.yaml is empty"),
        (b"kind: Secret\nstringData: {a: hunter2\n", "k8s/b.yaml, line"),
        (b"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "`metadata.name`"),
        (MAP.as_bytes(), "ConfigMap menu is defined twice, in k8s/a.yaml and k8s/b.yaml"),
        (b"\xff\xfek\0", "k8s/b.yaml is not UTF-8"),
        (large.as_bytes(), "larger than 8 MiB"),
    ];
    for (contents, cause) in cases {
        let user = with_addons("{manifests: [k8s]}");
        user.write("k8s/a.yaml", MAP);
        user.write("k8s/b.yaml", contents);
        assert!(!user.fails("plan --offline", &[cause, "cluster.yaml:7"]).contains("hunter2"));
    }
}

#[test]
fn what_cannot_be_installed_is_refused_at_its_line() {
    for (addons, cause) in [
        ("{manifests: [typo/]}", "cannot read typo/"),
        ("{charts: {a: {chart: .}}}", "has no Chart.yaml"),
        ("{charts: {--help: {chart: 'oci://a/b'}}}", "does not take the name"),
        ("{charts: {a: {chart: b, repository: stable}}}", "not a URL"),
        ("{charts: {a: {chart: b, version: 1.0.0}}}", "name its `repository`"),
        ("{charts: {a: {chart: b, repository: 'https://u:p@a'}}}", "user name or password"),
        ("{podNetwork: {values: {}}}", "is not a chart"),
        ("{autoscaler: true}", "autoscal"),
        ("{cloudController: true}", "cloud"),
    ] {
        with_addons(addons).fails("plan --offline", &[cause, "cluster.yaml:7"]);
    }
}

#[test]
fn every_cloud_example_is_planned_in_full() {
    let cases: [(_, &[_]); 5] = [
        (
            include_str!("../../../../examples/aws-autoscaling.yaml"),
            &["calico", "cloud-controller", "csi", "autoscaler"],
        ),
        (
            include_str!("../../../../examples/aws-rancher.yaml"),
            &["cloud-controller", "csi", "traefik", "rancher-cluster"],
        ),
        (
            include_str!("../../../../examples/openstack.yaml"),
            &["cloud-controller", "csi", "traefik"],
        ),
        (include_str!("../../../../examples/outscale-private.yaml"), &[]),
        (include_str!("../../../../examples/outscale-public.yaml"), &[]),
    ];
    for (file, parts) in
        cases.iter().filter(|(file, _)| cfg!(feature = "aws") || !file.contains("aws:"))
    {
        let user = User::with_file(file);
        user.write(
            "playbooks/harden.yaml",
            include_str!("../../../../examples/playbooks/harden.yaml"),
        );
        let planned = planned(&user).join("\n");
        assert!(parts.iter().all(|part| planned.contains(part)), "{parts:?} in {planned}");
    }
}
