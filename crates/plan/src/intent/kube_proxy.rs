//! kube-proxy ignores most of its flags when it has a configuration file, as it does under kubeadm.
//! So a flag is also written to the key that it stands for, or refused.

use kubewright_node::Tunable;
use kubewright_spec::{ArtifactSource, KeyPath};
use serde_json::{Value, json};

use super::{Reader, components};

/// These take effect beside a configuration file.
const HONOURED: &[&str] = &["v", "vmodule", "log-flush-frequency", "logging-format"];

const PROBED_ADDRESSES: [&str; 4] = ["0.0.0.0", "0.0.0.0:10256", "127.0.0.1", "127.0.0.1:10256"];

#[derive(Clone, Copy)]
enum Shape {
    Text,
    List,
    Number,
    Switch,
}

const TRANSLATED: &[(&str, &[&str], Shape)] = &[
    ("proxy-mode", &["mode"], Shape::Text),
    ("bind-address", &["bindAddress"], Shape::Text),
    ("metrics-bind-address", &["metricsBindAddress"], Shape::Text),
    ("healthz-bind-address", &["healthzBindAddress"], Shape::Text),
    ("config-sync-period", &["configSyncPeriod"], Shape::Text),
    ("detect-local-mode", &["detectLocalMode"], Shape::Text),
    ("nodeport-addresses", &["nodePortAddresses"], Shape::List),
    ("profiling", &["enableProfiling"], Shape::Switch),
    ("oom-score-adj", &["oomScoreAdj"], Shape::Number),
    ("kube-api-qps", &["clientConnection", "qps"], Shape::Number),
    ("kube-api-burst", &["clientConnection", "burst"], Shape::Number),
    ("conntrack-min", &["conntrack", "min"], Shape::Number),
    ("conntrack-max-per-core", &["conntrack", "maxPerCore"], Shape::Number),
    ("conntrack-tcp-timeout-established", &["conntrack", "tcpEstablishedTimeout"], Shape::Text),
    ("conntrack-tcp-timeout-close-wait", &["conntrack", "tcpCloseWaitTimeout"], Shape::Text),
    ("ipvs-scheduler", &["ipvs", "scheduler"], Shape::Text),
    ("ipvs-strict-arp", &["ipvs", "strictARP"], Shape::Switch),
];

pub(super) fn takes(name: &str) -> bool {
    HONOURED.contains(&name) || TRANSLATED.iter().any(|(flag, ..)| *flag == name)
}

pub(super) fn settings(reader: &mut Reader<'_>) -> Tunable {
    let given = &reader.file.spec.kubernetes.kube_proxy;
    let mut config = Value::Object(given.config.clone());
    for (name, text) in given.extra_args.iter().filter(|(name, _)| !HONOURED.contains(name)) {
        if let Err(message) = translate(name, text, &mut config) {
            let key = KeyPath::from(["kubernetes", "kubeProxy", "extraArgs", name]);
            reader.refuse(&key, message, "set it once, under `kubernetes.kubeProxy.config`");
        }
    }
    check_settings(reader, &config);
    let config = config.as_object().cloned().unwrap_or_default();
    Tunable { arguments: components::arguments(reader, "kubeProxy", &given.extra_args), config }
}

fn check_settings(reader: &mut Reader<'_>, config: &Value) {
    let key = KeyPath::from(["kubernetes", "kubeProxy"]);
    let differs = |name: &str, allowed: &[&str]| {
        config[name].as_str().is_some_and(|value| !allowed.contains(&value))
    };
    if differs("healthzBindAddress", &PROBED_ADDRESSES) {
        let message = "kubewright checks kube-proxy's health at 127.0.0.1:10256";
        reader.refuse(&key, message, "leave its health address out");
    }
    if reader.file.spec.artifacts.source == ArtifactSource::Packages
        && differs("mode", &["nftables"])
    {
        let message = "the kube-proxy image made from packages has only the nftables mode";
        reader.refuse(&key, message, "leave the mode out");
    }
}

fn translate(name: &str, text: &str, config: &mut Value) -> Result<(), String> {
    let &(_, path, shape) =
        (TRANSLATED.iter().find(|(flag, ..)| *flag == name)).ok_or_else(|| {
            format!("kube-proxy would ignore `{name}`, because it has a configuration file")
        })?;
    let value = match shape {
        Shape::Text => Some(json!(text)),
        Shape::List => Some(text.split(',').collect()),
        Shape::Number => text.parse().ok().map(Value::Number),
        Shape::Switch => text.parse().ok().map(Value::Bool),
    };
    let value = value.ok_or_else(|| format!("`{text}` is not a value for `{name}`"))?;
    let mut place = config;
    for key in path {
        if !place.is_object() && !place.is_null() {
            break;
        }
        place = &mut place[key];
    }
    if !place.is_null() && *place != value {
        return Err(format!(
            "`{name}` contradicts `{}` in kube-proxy's configuration",
            path.join(".")
        ));
    }
    *place = value;
    Ok(())
}
