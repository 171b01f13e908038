//! Which keys are accepted, and what a parsed file says about them.

use std::collections::BTreeSet;

use kubewright_spec::{KeyPath, ProviderKind, Segment, json_schema, parse, starter};
use serde_json::Value;

use crate::{EVERY_KEY, changed, on_hosts, spec, with};

fn keys(source: &str) -> Vec<String> {
    let file = parse(source.as_bytes()).unwrap_or_else(|problems| panic!("{problems:#?}"));
    file.keys().iter().map(ToString::to_string).collect()
}

/// Collects each key of the schema with its parent's name, such as `disk.size`.
fn schema_keys(schema: &Value, parent: &str, found: &mut BTreeSet<String>) {
    if schema["title"] == "secret" {
        return;
    }
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        found.insert(format!("{parent}.{key}"));
        schema_keys(inner, key, found);
    }
    let forms = schema["anyOf"].as_array().into_iter().flatten();
    for inner in forms.chain(schema.get("items")) {
        schema_keys(inner, parent, found);
    }
    if let Some(inner) = schema.get("additionalProperties") {
        let example = [("pools", "web"), ("charts", "wiki"), ("registries", "quay.io")];
        let name = example.into_iter().find(|(map, _)| *map == parent).unwrap_or_default().1;
        schema_keys(inner, name, found);
    }
}

#[test]
fn every_key_of_the_schema_is_accepted() {
    let host = |name: &str| {
        format!(
            "[{{name: {name}, address: {name}.lan, privateAddress: 10.0.0.1, port: 22, user: me}}]"
        )
    };
    let sources = [
        EVERY_KEY.to_owned(),
        changed("{}", "{isolated: true}"),
        changed(
            "local: {}",
            "openstack: {cloud: a, zones: [b], externalNetwork: c, network: d, subnet: e, nameservers: [192.0.2.53]}",
        ),
        changed(
            "local: {}",
            "outscale: {region: a, zones: [b], mode: net, net: c, privateSubnets: [], publicSubnets: []}",
        ),
        on_hosts(&format!(
            "controlPlane: {{hosts: {}}}\npools: {{web: {{hosts: {}}}}}",
            host("a"),
            host("b")
        )),
        with("artifacts: {bundle: all.tar}\naccess: {ssh: {bastion: {machine: small}}}"),
        with("pools: {web: {autoscale: {min: 0, max: 1}, spot: false}}"),
    ];
    let mut unused = BTreeSet::new();
    schema_keys(&json_schema(), "", &mut unused);
    assert!(unused.contains("disk.size") && unused.contains("web.spot"));
    for source in sources {
        for path in parse(source.as_bytes()).unwrap().keys() {
            let mut names = path.segments().iter().rev().filter_map(|segment| match segment {
                Segment::Key(key) => Some(key.as_str()),
                Segment::Index(_) => None,
            });
            let key = names.next().unwrap();
            unused.remove(&format!("{}.{key}", names.next().unwrap_or_default()));
        }
    }
    assert_eq!(unused, BTreeSet::new(), "add these keys to fixtures/every-key.yaml");
}

#[test]
fn the_examples_are_valid() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
    let mut providers = BTreeSet::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "yaml") {
            providers.insert(spec(&std::fs::read_to_string(path).unwrap()).provider.kind());
        }
    }
    assert_eq!(providers, ProviderKind::ALL.into());
}

#[test]
fn each_starter_is_valid_with_any_name() {
    for provider in ProviderKind::ALL {
        for name in ["demo", "null", "no"] {
            let spec = spec(&starter(provider, &name.parse().unwrap()));
            assert_eq!((spec.provider.kind(), spec.name.as_str()), (provider, name));
        }
    }
}

#[test]
fn the_local_starter_is_the_local_example() {
    let example = include_str!("../../../../examples/local.yaml");
    assert_eq!(spec(&starter(ProviderKind::Local, &"demo".parse().unwrap())), spec(example));
}

#[test]
fn keys_are_listed_in_file_order_after_merging() {
    let source = with(
        "x-shared: &shared {spot: true, count: 9}
backup:
pools:
  workers:
    files: [{source: a, path: /a, mode: null}]
    <<: *shared
    count: 1",
    );
    let expected = [
        "version",
        "name",
        "provider",
        "provider.local",
        "kubernetes",
        "kubernetes.version",
        "pools",
        "pools.workers",
        "pools.workers.files",
        "pools.workers.files[0].source",
        "pools.workers.files[0].path",
        "pools.workers.spot",
        "pools.workers.count",
    ];
    assert_eq!(keys(&source), expected);
    assert_eq!(keys(&source.replace("{local: {}}", "{local: }")), expected);
}

#[test]
fn a_problem_is_placed_at_its_key_or_the_nearest_ancestor() {
    let source = with("nodeDefaults:\n  files:\n    - path: /a\n      source: a");
    let file = parse(source.as_bytes()).unwrap();
    let place = |path: &KeyPath| {
        let problem = file.problem(path, "message", "hint");
        (problem.line, problem.column)
    };
    let files = KeyPath::from(["nodeDefaults", "files"]);
    assert_eq!(place(&files.index(0).key("source")), (8, 7));
    assert_eq!(place(&files.index(3).key("source")), (6, 3));
    assert_eq!(place(&KeyPath::from(["network", "pods"])), (1, 1));
}
