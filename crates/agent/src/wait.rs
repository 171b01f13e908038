//! Bounded waits.

use std::time::Duration;

use anyhow::Result;
use kubewright_node::Failure;

/// How long Kubernetes gets to start something. It is what kubeadm allows a control plane.
pub(crate) const START: Duration = Duration::from_mins(4);

const POLL: Duration = Duration::from_millis(400);

/// Gives `work` this long. `what` completes "waited in vain for".
pub(crate) async fn within<T>(
    what: &str,
    limit: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::time::timeout(limit, work).await.map_err(|_| {
        Failure::permanent(format!("waited {} s in vain for {what}", limit.as_secs()))
    })?
}

/// Polls for something that gives no event to wait on.
pub(crate) async fn until(
    what: &str,
    limit: Duration,
    mut done: impl AsyncFnMut() -> Result<bool>,
) -> Result<()> {
    within(what, limit, async {
        while !done().await? {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    })
    .await
}
