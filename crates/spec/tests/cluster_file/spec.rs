//! What valid files mean.

use kubewright_spec::{ArtifactSource, MaxUnavailable, NetworkPlugin, Spec, TaintEffect};
use serde_json::{Value, json};

use crate::{EVERY_KEY, MINIMAL, on_hosts, spec, with, with_kubernetes};

#[test]
fn the_minimal_file_is_one_schedulable_control_plane() {
    let spec = spec(MINIMAL);
    assert_eq!(spec.control_plane_count(), 1);
    assert!(spec.control_planes_schedulable());
    assert_eq!(spec.kubernetes.version.to_string(), "1.34.3");
    assert_eq!(spec.kubernetes.audit_log.max_age_days(), 30);
    assert_eq!(spec.network.pods.to_string(), "10.42.0.0/16");
    assert_eq!(spec.network.services.to_string(), "10.43.0.0/16");
    assert_eq!((spec.network.cidr, spec.network.plugin), (None, NetworkPlugin::Vxlan));
    assert_eq!(spec.artifacts.source, ArtifactSource::Upstream);
    assert_eq!(spec.backup, None);
}

#[test]
fn control_planes_are_schedulable_by_default_only_without_workers() {
    let schedulable = |lines| spec(&with(lines)).control_planes_schedulable();
    assert!(schedulable("pools: {a: {count: 0}}"));
    assert!(!schedulable("pools: {a: {count: 1}}"));
    assert!(!schedulable("pools: {a: {autoscale: {min: 0, max: 2}}}"));
    assert!(schedulable("pools: {a: {count: 1}}\ncontrolPlane: {schedulable: true}"));
}

#[test]
fn hosts_are_counted() {
    let hosts = "[{name: a, address: a}, {name: b, address: b}, {name: c, address: c}]";
    let spec = spec(&on_hosts(&format!("controlPlane: {{hosts: {hosts}}}")));
    assert_eq!(spec.control_plane_count(), 3);
}

#[test]
fn arguments_keep_the_text_as_typed() {
    let source = with_kubernetes(
        "apiServer:
    extraArgs:
      a: &anchored 1.10
      b: 007
      c: [True, 0x1F, 1_000, 12e4567, no]
      d: *anchored
      e: ''
      f: !!float 2.50
      g: é $(id) \"x\"
      h: 340282366920938463463374607431768211455",
    );
    let spec = spec(&source);
    let pairs = spec.kubernetes.api_server.extra_args.iter();
    assert_eq!(
        pairs.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "),
        "a=1.10 b=007 c=True c=0x1F c=1_000 c=12e4567 c=no d=1.10 e= f=2.50 g=é $(id) \"x\" \
         h=340282366920938463463374607431768211455"
    );
}

#[test]
fn labels_and_tags_keep_the_text_as_typed() {
    let spec = spec(&with(
        "x-labels: &labels {gpu: true, 010: 1.20}
tags: {é: é, code: 0042}
nodeDefaults: {labels: {<<: *labels, on: off}}",
    ));
    assert_eq!(json!(spec.tags), json!({"é": "é", "code": "0042"}));
    assert_eq!(
        json!(spec.node_defaults.labels),
        json!({"gpu": "true", "010": "1.20", "on": "off"})
    );
}

#[test]
fn configuration_keeps_yaml_types_and_nulls() {
    let config = "kubelet: {config: {a: 200, b: '200', c: [true, 0.5], d: null, e: {mode: 0644}}}";
    assert_eq!(
        Value::from(spec(&with_kubernetes(config)).kubernetes.kubelet.config),
        json!({"a": 200, "b": "200", "c": [true, 0.5], "d": null, "e": {"mode": 0o644}})
    );
}

#[test]
fn every_spelling_of_a_mode_is_octal() {
    for mode in ["0600", "\"0600\"", "600", "0o600"] {
        let spec = spec(&with(&format!(
            "nodeDefaults: {{files: [{{path: /a, source: a, mode: {mode}}}]}}"
        )));
        assert_eq!(spec.node_defaults.files()[0].mode.bits(), 0o600, "{mode}");
    }
}

#[test]
fn quantities_are_converted_on_the_safe_side() {
    let spec = spec(&EVERY_KEY.replace("80Gi", "100 GB"));
    assert_eq!(spec.node_defaults.disk.size.unwrap().gibibytes(), 94);
    assert_eq!(spec.kubernetes.audit_log.max_age_days(), 2);
    assert_eq!(spec.backup.unwrap().every.to_std().as_secs(), 5400);
    assert_eq!([3, 11].map(|size| spec.upgrade.max_unavailable.of(size)), [1, 2]);
    assert_eq!("3".parse(), Ok(MaxUnavailable::Nodes(3)));
}

#[test]
fn maps_merge_and_lists_replace() {
    let spec = spec(&with(
        "nodeDefaults:
  labels: {a: default, b: default}
  taints: ['a=b:NoExecute']
  disk: {size: 10Gi, type: gp3}
  registries: {quay.io: {mirror: 'https://a.example', username: default}}
controlPlane: {labels: {b: own}}
pools:
  web: {count: 1, taints: [], disk: {size: 20Gi}, registries: {quay.io: {username: own}}}",
    ));
    let control_plane = spec.control_plane_settings();
    assert_eq!(json!(control_plane.labels), json!({"a": "default", "b": "own"}));
    let taint = &control_plane.taints()[0];
    assert_eq!(
        (&*taint.key, taint.value.as_deref(), taint.effect),
        ("a", Some("b"), TaintEffect::NoExecute)
    );

    let web = spec.pool_settings(&"web".parse().unwrap());
    assert_eq!(web.taints(), []);
    assert_eq!(json!(web.disk), json!({"size": "20Gi", "type": "gp3", "iops": null}));
    assert_eq!(
        json!(web.registries["quay.io"]),
        json!({"mirror": "https://a.example", "username": "own", "password": null})
    );
}

#[test]
fn a_pool_that_sets_nothing_has_every_default() {
    let spec = spec(EVERY_KEY);
    assert_eq!(spec.pool_settings(&"batch".parse().unwrap()), spec.node_defaults);
}

#[test]
fn a_preset_is_a_switch_or_a_map() {
    let addons = spec(&with("addons: {storage: false, traefik: {}, autoscaler: 'true'}")).addons;
    let presets = [addons.storage, addons.traefik, addons.autoscaler, addons.metrics_server];
    let enabled = presets.map(|preset| preset.map(|preset| preset.is_enabled()));
    assert_eq!(enabled, [Some(false), Some(true), Some(true), None]);
}

#[test]
fn a_serialized_spec_reads_back_the_same() {
    let original = spec(EVERY_KEY);
    let text = serde_json::to_string(&original).unwrap();
    assert_eq!(serde_json::from_str::<Spec>(&text).unwrap(), original);
    assert_eq!(spec(&text), original);
}
