//! The cluster's locks. Each is a key with a lease, so a holder that dies lets go.

use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::Etcd;
use crate::wait;

const LEASE_SECONDS: u32 = 20;
const RENEWAL: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_mins(8);

#[derive(Clone, Copy)]
pub(crate) enum Lock {
    /// For a change of membership, and for a restart of a control plane.
    ControlPlanes,
    Backups,
}

impl Etcd {
    /// The work goes on if the lease is lost: halfway is the worst place to leave a control plane,
    /// and the next holder checks its health anyway.
    pub(crate) async fn locked<T>(
        &self,
        lock: Lock,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (key, what) = match lock {
            Lock::ControlPlanes => ("/kubewright/locks/control-planes", "etcd and its lock"),
            Lock::Backups => ("/kubewright/locks/backups", "etcd and its lock on backups"),
        };
        let lease =
            json!({"ID": rand::random_range(1..i64::MAX).to_string(), "TTL": LEASE_SECONDS});
        let hold = async {
            let is_ours = async || Ok(self.try_lock(key, &lease).await.unwrap_or(false));
            wait::until(what, PATIENCE, is_ours).await?;
            work.await
        };
        let id = json!({"ID": lease["ID"]});
        let renew = async {
            loop {
                tokio::time::sleep(RENEWAL).await;
                let _ = self.call("lease/keepalive", &id).await;
            }
        };
        let outcome = tokio::select! { outcome = hold => outcome, never = renew => never };
        // Otherwise it runs out.
        let _ = self.call("lease/revoke", &id).await;
        outcome
    }

    async fn try_lock(&self, key: &str, lease: &Value) -> Result<bool> {
        // It fails if we have the lease already. If we lack it, so does the next call.
        let _ = self.call("lease/grant", lease).await;
        let key = BASE64_STANDARD.encode(key);
        let transaction = json!({
            "compare": [{"key": key, "target": "CREATE", "create_revision": "0"}],
            "success": [{"request_put": {"key": key, "lease": lease["ID"]}}],
            "failure": [{"request_range": {"key": key}}],
        });
        let answer = self.call("kv/txn", &transaction).await?;
        let holder = answer.pointer("/responses/0/response_range/kvs/0/lease");
        Ok(answer["succeeded"] == true || holder == Some(&lease["ID"]))
    }
}
