//! The control planes' proxy, for the pods there that call the cloud.

use kubewright_spec::Spec;
use serde_json::{Value, json};

/// Its URL and its exceptions.
pub(crate) fn of(spec: &Spec) -> Option<(String, String)> {
    let (proxy, network) = (spec.control_plane_settings().proxy, &spec.network);
    let mut except = vec![format!(
        "localhost,127.0.0.1,169.254.169.254,{},{},.svc,.cluster.local",
        network.pods, network.services
    )];
    except.extend(proxy.except.unwrap_or_default());
    Some((proxy.url?, except.join(",")))
}

pub(crate) fn variables(spec: &Spec) -> Vec<(&'static str, String)> {
    let Some((url, except)) = of(spec) else { return Vec::new() };
    vec![("HTTP_PROXY", url.clone()), ("HTTPS_PROXY", url), ("NO_PROXY", except)]
}

/// As a container's `env`.
pub(crate) fn environment(spec: &Spec) -> Vec<Value> {
    let variable = |(name, value): (&str, String)| json!({"name": name, "value": value});
    variables(spec).into_iter().map(variable).collect()
}
