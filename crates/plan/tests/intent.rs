//! From a cluster file to what its nodes get. The simulator tests the plans.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;

use kubewright_node::addons::ChartSource;
use kubewright_node::{ClusterId, HostKind, NodeConfig, NodeName};
use kubewright_plan::{ApiEndpoint, Capabilities, Inputs, Intent, Topology};

/// `kubernetes` continues that section, and may go on with other sections.
fn intent(kubernetes: &str) -> Result<Intent, Vec<String>> {
    let head = "version: 1\nname: demo\nprovider: {local: {}}\nartifacts: {source: packages}";
    let text = format!("{head}\nkubernetes:\n  version: 1.34.3\n{kubernetes}");
    let file = kubewright_spec::parse(text.as_bytes()).expect("the file is valid");
    let keys = Capabilities { meaningless: &["NODE.machine"], ..Capabilities::default() };
    let read = |path: &Path| match path.to_str() {
        Some("windows.yaml") => Ok("\u{feff}kind: Policy\r\n".into()),
        _ => Ok(b"contents".to_vec()),
    };
    Intent::new(&file, &keys, &Inputs { file: &read, ..Inputs::default() })
        .map_err(|problems| problems.into_iter().map(|problem| problem.message).collect())
}

fn first_node(kubernetes: &str) -> NodeConfig {
    let intent = intent(kubernetes).expect("every key is built");
    let node = NodeName::new("control-plane-1");
    let addresses = BTreeMap::from([(node.clone(), Ipv4Addr::new(192, 0, 2, 1))]);
    let api = ApiEndpoint::balanced("api.example".into(), 6443, Vec::new());
    let (host, control_planes) = (HostKind::Machine, addresses.clone());
    let (provider_ids, controller_files, own_backups) = Default::default();
    let topology = Topology {
        cpus: [].into(),
        host,
        api,
        addresses,
        control_planes,
        provider_ids,
        controller_files,
        own_backups,
    };
    let record = intent.first_record(ClusterId::new("id")).expect("packages need no bundle");
    intent.node_config(&record, &topology, &node)
}

/// Running nodes hold both. A release that changed either would see drift on every one of them.
#[test]
fn the_stored_configuration_and_its_fingerprint_are_stable() {
    let config = first_node(
        "  apiServer: {extraArgs: {v: 2}, extraVolumes: [{hostPath: /a, mountPath: /b}]}
  kubelet: {config: {maxPods: 50, cpuManagerPolicy: none}}
nodeDefaults: {files: [{path: /etc/motd, source: motd}], taints: ['a=b:NoSchedule']}",
    );
    let stored = serde_json::to_string_pretty(&(&config, config.fingerprint())).unwrap();
    insta::assert_snapshot!(stored);
}

#[test]
fn a_key_that_would_have_no_effect_or_break_the_cluster_is_refused() {
    let cases = [
        ("nodeDefaults: {machine: large}", "is not supported on the local provider"),
        ("  etcd: {extraArgs: {force-new-cluster: true}}", "sets `force-new-cluster` itself"),
        ("  kubelet: {extraArgs: {node-ip: 10.0.0.1}}", "sets `node-ip` itself"),
        ("  kubeProxy: {extraArgs: {masquerade-all: true}}", "would ignore `masquerade-all`"),
        ("  kubeProxy: {extraArgs: {kube-api-qps: many}}", "is not a value for"),
        ("  kubeProxy: {extraArgs: {proxy-mode: ipvs}, config: {mode: nftables}}", "contradicts"),
        ("  kubeProxy: {extraArgs: {proxy-mode: iptables}}", "only the nftables mode"),
        ("  kubeProxy: {config: {healthzBindAddress: '0.0.0.0:1'}}", "checks kube-proxy's health"),
        ("nodeDefaults: {files: [{path: /etc/kubernetes/pki/ca.key, source: x}]}", "manage"),
    ];
    for (keys, reason) in cases {
        let problems = intent(keys).unwrap_err();
        assert!(matches!(&problems[..], [one] if one.contains(reason)), "{keys}: {problems:?}");
    }
}

#[test]
fn a_flag_of_kube_proxy_reaches_its_configuration_file() {
    let node = first_node("  kubeProxy: {extraArgs: {conntrack-min: 7}}");
    assert_eq!(node.control_plane.unwrap().kube_proxy.config["conntrack"]["min"], 7);
}

#[test]
fn an_audit_policy_from_windows_is_the_same_policy() {
    let node = first_node("  auditLog: {policy: windows.yaml}");
    assert_eq!(node.control_plane.unwrap().audit.policy.unwrap(), "kind: Policy\n");
}

#[test]
fn coredns_has_two_replicas_where_two_nodes_take_them() {
    let replicas = |keys| first_node(keys).control_plane.unwrap().dns.replicas;
    assert_eq!(replicas(""), 1);
    assert_eq!(replicas("pools: {gpu: {count: 3, taints: ['gpu:NoSchedule']}}"), 1);
    assert_eq!(replicas("pools: {workers: {count: 3}}"), 2);
}

#[test]
fn no_address_of_a_chart_may_hold_a_login() {
    for addons in [
        "metricsServer: {repository: 'https://u:p@a'}",
        "metricsServer: {repository: 'oci://u:p@a'}",
        "metricsServer: {chart: 'https://u:p@a/b.tgz'}",
        "charts: {a: {repository: 'https://a', chart: 'https://u:p@a/b.tgz'}}",
    ] {
        let problems = intent(&format!("addons: {{{addons}}}")).unwrap_err();
        assert_eq!(problems, ["a chart's address may not hold a user name or password"]);
    }
}

#[test]
fn a_presets_repository_alone_is_a_url_that_has_the_usual_chart() {
    let with = |url| intent(&format!("addons: {{metricsServer: {{repository: '{url}'}}}}"));
    assert_eq!(with("stable").unwrap_err(), ["this is not a URL"]);
    for (url, wanted) in [
        ("https://a/b", (Some("https://a/b"), "metrics-server")),
        ("oci://a/b/", (None, "oci://a/b/metrics-server")),
    ] {
        let charts = with(url).unwrap().charts(None, None);
        let ChartSource::Remote { repository, chart, version: Some(_) } = &charts[0].source else {
            panic!("{charts:?}")
        };
        assert_eq!((repository.as_deref(), chart.as_str()), wanted);
    }
}

#[test]
fn a_release_has_at_most_53_characters_and_its_namespace_63() {
    let refusal = |release, namespace| {
        let (release, namespace) = ("r".repeat(release), "n".repeat(namespace));
        let chart = format!("{release}: {{chart: 'oci://a/b', namespace: {namespace}}}");
        intent(&format!("addons: {{charts: {{{chart}}}}}")).err().unwrap_or_default().concat()
    };
    assert_eq!(refusal(53, 63), "");
    assert!(refusal(54, 63).starts_with("Helm does not take the name"));
    assert!(refusal(53, 64).starts_with("Kubernetes does not take the name"));
}
