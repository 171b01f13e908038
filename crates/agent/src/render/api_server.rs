//! What we add to the API server: encryption at rest, the audit log and a delayed shutdown.

use kubewright_node::{Audit, Secret, Volume};
use serde_json::{Value, json};

use crate::paths;

pub(crate) fn arguments(audit: &Audit) -> Vec<(&'static str, String)> {
    vec![
        ("encryption-provider-config", paths::ENCRYPTION_CONFIG.to_owned()),
        ("audit-policy-file", paths::AUDIT_POLICY.to_owned()),
        ("audit-log-path", format!("{}/audit.log", paths::AUDIT_LOGS)),
        ("audit-log-maxage", audit.max_age_days.to_string()),
        // At most about a gigabyte, so that the log cannot fill etcd's disk.
        ("audit-log-maxsize", "100".to_owned()),
        ("audit-log-maxbackup", "10".to_owned()),
        // Proxies and load balancers see it unready and move on before it stops listening.
        ("shutdown-delay-duration", "5s".to_owned()),
        // Otherwise open watches keep it alive until it is killed.
        ("shutdown-watch-termination-grace-period", "2s".to_owned()),
    ]
}

pub(crate) fn volumes() -> Vec<Volume> {
    let mount = |path: &str, read_only| Volume {
        host_path: path.into(),
        mount_path: path.into(),
        read_only,
    };
    vec![mount(paths::API_SERVER_FILES, true), mount(paths::AUDIT_LOGS, false)]
}

pub(crate) fn audit_policy(audit: &Audit) -> &str {
    audit.policy.as_deref().unwrap_or(include_str!("audit-policy.yaml"))
}

/// secretbox is authenticated and, unlike AES-GCM, needs no new key after some number of writes.
pub(crate) fn encryption(key: &Secret) -> String {
    json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{
            "resources": ["secrets"],
            "providers": [{"secretbox": {"keys": [{"name": "key1", "secret": key.expose()}]}}],
        }],
    })
    .to_string()
}

pub(crate) fn encryption_key(encryption: &Value) -> Option<Secret> {
    let key = encryption.pointer("/resources/0/providers/0/secretbox/keys/0/secret")?;
    Some(Secret::new(key.as_str()?.to_owned()))
}
