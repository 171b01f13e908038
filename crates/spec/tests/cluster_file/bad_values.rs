//! Values that are wrong on their own.

use crate::{changed, on_hosts, refused, spec, with, with_kubernetes};

#[test]
fn words_and_numbers() {
    refused(with("network: {plugin: calcio}"), 5, "`calcio`", "did you mean `calico`?");
    refused(with("network: {plugin: weave}"), 5, "`weave`", "`vxlan`, `cloud-routes`");
    refused(with("protect: ture"), 5, "`ture`", "did you mean `true`?");
    refused(with("controlPlane: {count: three}"), 5, "not a whole number", "whole number");
    refused(with("pools: {a: {count: -1}}"), 5, "out of range", "0 or more");
    refused(with("access: {api: {port: 70000}}"), 5, "out of range", "from 1 to 65535");
    refused(with("access: {ingress: {ports: [0]}}"), 5, "out of range", "from 1 to 65535");
}

#[test]
fn a_version_must_be_full() {
    let version = |typed| changed("1.34.3", typed);
    refused(
        version("1.30"),
        4,
        "`1.30` is not a full version; without quotes, YAML reads it as a number",
        "`1.34.3`",
    );
    refused(version("v1.33"), 4, "`v1.33` is not a full version", "`1.33.4`");
    refused(version("latest"), 4, "not a Kubernetes version", "full version");
    refused(version("1.34.3+k3s1"), 4, "not a Kubernetes version", "full version");
}

#[test]
fn a_bad_name_gets_a_fixed_one() {
    for (typed, fixed) in [
        ("My_Cluster", "my-cluster"),
        ("prod.eu-", "prod-eu"),
        ("2024", "cluster-2024"),
        ("日本", "cluster"),
        ("a-name-that-is-far-long-for-a-cloud", "a-name-that-is-far-long"),
    ] {
        refused(changed("demo", typed), 2, typed, &format!("try `{fixed}`"));
        assert_eq!(spec(&changed("demo", fixed)).name.as_str(), fixed);
    }
    spec(&changed("demo", &"a".repeat(24)));
    refused(changed("demo", &"a".repeat(25)), 2, "cluster name", "at most 24");
    refused(with("pools:\n  GPU_nodes: {count: 1}"), 6, "pool name", "try `gpu-nodes`");
    refused(with("pools:\n  control-plane: {count: 1}"), 6, "reserved", "`controlPlane`");
}

#[test]
fn ranges() {
    let pods = |typed| with(&format!("network: {{pods: '{typed}'}}"));
    refused(pods("10.42.1.0/16"), 5, "host bits", "`10.42.0.0/16`");
    refused(pods("fd00::/48"), 5, "IPv6", "IPv4");
    refused(pods("10.42.0.0"), 5, "not a range", "prefix length");
    refused(pods("10.42.0.0/33"), 5, "not an address range", "10.0.0.0/16");
}

#[test]
fn sources_ports_and_addresses() {
    let api = |keys| with(&format!("access: {{api: {{{keys}}}}}"));
    refused(api("from: [198.51.100.7]"), 5, "not a range", "198.51.100.7/32");
    refused(api("from: [node]"), 5, "`node`", "did you mean `nodes`?");
    refused(api("endpoint: 'https://lb.example.com'"), 5, "optional port", "no scheme");
    for name in
        ["https://a.example", "a.*.example", "a b", "10.0.0.256", "{adress}.example", "A.example"]
    {
        refused(
            with(&format!("access: {{api: {{names: ['{name}']}}}}")),
            5,
            name,
            "k8s.example.com",
        );
    }
    refused(
        with("access: {rules: [{ports: [90-80], from: [nodes]}]}"),
        5,
        "`90-80`",
        "lower first",
    );
    refused(with("backup: {url: my-bucket}"), 5, "URL", "`s3://` or `file://`");
    refused(on_hosts("controlPlane: {hosts: [{name: a, address: me@a}]}"), 5, "`me@a`", "`user`");
    refused(on_hosts("controlPlane: {hosts: [{name: A_1, address: a}]}"), 5, "`A_1`", "lower-case");
}

#[test]
fn proxies_and_registries() {
    let node = |keys: &str| with(&format!("nodeDefaults: {{{keys}}}"));
    for url in ["http://proxy:31280000", "http://:3128", "http://me:a/b@proxy:3128"] {
        refused(node(&format!("proxy: {{url: '{url}'}}")), 5, "not a URL", "host and port");
    }
    spec(&node("proxy: {url: 'http://me:a%2Fb@proxy:3128'}"));
    let registry =
        |name| node(&format!("registries: {{'{name}': {{mirror: 'https://a.example'}}}}"));
    for name in ["https://docker.io", "docker.io/library", "..", "*"] {
        refused(registry(name), 5, name, "no scheme or path");
    }
    spec(&registry("registry.example.com:5000"));
}

#[test]
fn quantities_need_units() {
    refused(with("nodeDefaults: {disk: {size: 50}}"), 5, "no unit", "`50Gi`");
    refused(with("nodeDefaults: {disk: {size: 99999999999Ti}}"), 5, "not a size", "`50Gi`");
    refused(with("upgrade: {drainTimeout: 300}"), 5, "no unit", "`5m`");
    refused(with("backup: {every: 0h}"), 5, "not a duration", "above zero");
    refused(with("backup: {every: 1M}"), 5, "not a duration", "s, m, h or d");
    refused(with("upgrade: {maxUnavailable: 0}"), 5, "`0`", "above zero");
    refused(with("upgrade: {maxUnavailable: 150%}"), 5, "`150%`", "`100%`");
}

#[test]
fn labels_and_taints() {
    let node = |keys: &str| with(&format!("nodeDefaults: {{{keys}}}"));
    refused(node("labels: {a/b/c: d}"), 5, "label key", "prefix");
    refused(node("labels: {Example.com/a: d}"), 5, "label key", "lower-case prefix");
    refused(node("labels: {a: two words}"), 5, "label value", "letters, digits");
    refused(node(&format!("labels: {{a: {}}}", "b".repeat(64))), 5, "label value", "at most 63");
    refused(node("taints: [a=b]"), 5, "no effect", "key=value:Effect");
    refused(node("taints: ['a=b:noschedule']"), 5, "`noschedule`", "did you mean `NoSchedule`?");
    refused(node("taints: ['=b:NoSchedule']"), 5, "taint key", "letters, digits");
    refused(node("taints: ['a=b c:NoSchedule']"), 5, "taint value", "letters, digits");
}

#[test]
fn paths_and_modes() {
    let file = |keys: &str| with(&format!("nodeDefaults: {{files: [{{source: a, {keys}}}]}}"));
    refused(file("path: etc/a"), 5, "not an absolute path", "`/`");
    for path in ["/etc/../a", "/etc//a", "/etc/./a", "/etc/", "/"] {
        refused(file(&format!("path: {path}")), 5, "normalised", "`..`");
    }
    for mode in ["0680", "17777", "6", "u+x"] {
        refused(file(&format!("path: /a, mode: {mode}")), 5, "not a file mode", "octal");
    }
    let volume = "etcd: {extraVolumes: [{hostPath: /a, mountPath: a}]}";
    refused(with_kubernetes(volume), 6, "not an absolute path", "`/`");
}

#[test]
fn argument_names() {
    let arguments = |map| with_kubernetes(&format!("kubelet: {{extraArgs: {map}}}"));
    refused(arguments("{--max-pods: 9}"), 6, "leading dashes", "`max-pods`");
    refused(arguments("{v=2: ''}"), 6, "not the name of an argument", "`name: value`");
    refused(arguments("[--v=2]"), 6, "must be a map", "`name: value`");
    refused(arguments("{v: }"), 6, "has no value", "give it a value");
}
