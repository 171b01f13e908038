//! Keys that are misspelt, misplaced, missing or of the wrong shape.

use crate::{changed, problems, refused, with, with_kubernetes};

#[test]
fn a_misspelt_key_gets_the_right_one() {
    for typed in ["controlPlain", "control_plane", "control-plane", "ControlPlane", "controlPlanes"]
    {
        refused(with(&format!("{typed}: {{count: 3}}")), 5, typed, "did you mean `controlPlane`?");
    }
    refused(with("pools:\n  a:\n    cuont: 3"), 7, "`cuont` in `pools.a`", "did you mean `count`?");
    refused(changed("name", "nmae"), 2, "unknown key `nmae`", "did you mean `name`?");
    refused(changed("local", "locl"), 3, "unknown key `locl`", "did you mean `local`?");
    refused(with("addons: {traefik: {valeus: {}}}"), 5, "`valeus`", "did you mean `values`?");
}

#[test]
fn a_key_at_the_wrong_level_gets_its_place() {
    refused(with("plugin: none"), 5, "unknown key `plugin`", "`network.plugin`");
    refused(with("labels: {a: b}"), 5, "unknown key `labels`", "`nodeDefaults.labels`");
    refused(with("controlPlane:\n  backup: {}"), 6, "`backup`", "top level");
    refused(with("pools:\n  web: {count: 1, iops: 9}"), 6, "`iops`", "`pools.web.disk.iops`");
    refused(
        with_kubernetes("extraArgs: {v: 2}"),
        6,
        "`extraArgs`",
        "`kubernetes.apiServer.extraArgs`",
    );
}

#[test]
fn any_other_unknown_key_gets_the_choices() {
    refused(with("network: {flavour: mint}"), 5, "`flavour`", "`cidr`, `plugin`, `pods`");
    refused(with("network: {flavour: }"), 5, "`flavour`", "`cidr`, `plugin`, `pods`");
    refused(with("network: {x-note: a}"), 5, "`x-note`", "only top-level keys");
    refused(changed("local", "gcp"), 3, "`gcp`", "`aws`, `hosts`, `local`");
}

#[test]
fn a_mistake_in_an_anchor_is_placed_where_it_was_typed() {
    let source = with("x-pool: &pool\n  count: 1\n  sopt: true\npools:\n  a: {<<: *pool}");
    refused(source, 7, "`sopt` in `pools.a`", "did you mean `spot`?");
}

#[test]
fn a_missing_key_gets_an_example() {
    refused(changed("name: demo\n", ""), 1, "`name` is missing", "`name: prod`");
    refused(changed("demo", ""), 2, "`name` is missing", "`name: prod`");
    refused(changed("version: 1\n", ""), 1, "`version` is missing", "`version: 1`");
    refused(changed("{version: 1.34.3}", "{}"), 4, "`kubernetes.version`", "`version: 1.34.3`");
    refused(changed("local", "aws"), 3, "`provider.aws.region`", "eu-west-1");
    refused(with("nodeDefaults:\n  files:\n    - {path: /a}"), 7, "files[0].source`", "`source: ");
    refused(
        with("rancher: {url: 'https://a.example'}"),
        5,
        "`rancher.token`",
        "`token: {env: NAME}`",
    );
}

#[test]
fn there_is_exactly_one_provider() {
    refused(changed("provider: {local: {}}\n", ""), 1, "`provider` is missing", "{local: {}}");
    refused(changed("{local: {}}", "{}"), 3, "`provider` is empty", "exactly one of `aws`");
    refused(changed("local: {}", "local: {}, hosts: {}"), 3, "2 entries", "`hosts` or `local`");
    refused(changed("{local: {}}", "local"), 3, "must be a map", "{local: {}}");
}

#[test]
fn a_value_of_the_wrong_shape_is_explained() {
    refused(with("controlPlane: 3"), 5, "must be a map", "`count`");
    refused(with("pools: [{name: a, count: 1}]"), 5, "not a list", "no dashes");
    refused(with("access: {api: {from: 10.0.0.0/8}}"), 5, "must be a list", "brackets");
    refused(
        with("nodeDefaults: {taints: [{key: a}]}"),
        5,
        "not a map",
        "dedicated=storage:NoSchedule",
    );
    refused(with("nodeDefaults:\n  bootCommands:\n    - echo a: b"), 7, "not a map", "quotes");
    refused(with("nodeDefaults: {labels: {role: }}"), 5, "has no value", "`\"\"`");
    refused(with("addons: {storage: [a]}"), 5, "true or false or a map", "true or false");
}

#[test]
fn all_problems_come_at_once_in_file_order() {
    let source = "\
pools:
  Web: {count: many}
  empty:
controlPlane: {count: 2, lables: {}}
network: {pods: 10.43.0.0/16, plugin: flanel}
kubernetes: {version: 1.30}
provider: {local: {}}
version: 1
";
    let found: Vec<_> =
        problems(source).iter().map(|p| format!("{}:{} {}", p.line, p.column, p.key)).collect();
    let expected = [
        "1:1 name",
        "2:3 pools.Web",
        "2:9 pools.Web.count",
        "3:3 pools.empty",
        "4:16 controlPlane.count",
        "4:26 controlPlane.lables",
        "5:11 network.pods",
        "5:31 network.plugin",
        "6:14 kubernetes.version",
    ];
    assert_eq!(found, expected);
}
