//! What a control plane does by itself: backups, and the renewal of its certificates.

use std::time::Duration;

use anyhow::Result;
use kubewright_node::Phase;

use crate::control_plane::certificates;
use crate::{backups, disk, logs};

const BACKUP_CHECK: Duration = Duration::from_secs(10);
const RENEWAL_CHECK: Duration = Duration::from_secs(20);
const FIRST_RETRY: Duration = Duration::from_secs(15);
const LAST_RETRY: Duration = Duration::from_mins(10);

/// A node that is joining, quarantined or being restored does no chores.
async fn keep(what: &str, pause: Duration, chore: impl AsyncFn() -> Result<()>) -> Result<()> {
    let mut retry = FIRST_RETRY;
    loop {
        tokio::time::sleep(pause).await;
        if !matches!(disk::phase()?, Phase::Formed { .. }) {
            continue;
        }
        if let Err(error) = chore().await {
            logs::note(format_args!("cannot {what}: {error:#}"));
            tokio::time::sleep(retry).await;
            retry = LAST_RETRY.min(retry * 2);
        } else {
            retry = FIRST_RETRY;
        }
    }
}

pub(super) async fn keep_backing_up() -> Result<()> {
    keep("take a backup", BACKUP_CHECK, async || {
        let config = disk::config()?;
        let Some(schedule) = backups::schedule(&config) else { return Ok(()) };
        backups::take_if_due(&config, schedule).await
    })
    .await
}

pub(super) async fn keep_renewing() -> Result<()> {
    keep("renew the certificates", RENEWAL_CHECK, async || {
        if !certificates::renewal_is_due()? {
            return Ok(());
        }
        let _lock = disk::lock().await?;
        // The command may have held the lock for just this.
        if certificates::renewal_is_due()? {
            logs::note("renewing the certificates");
            certificates::renew(&disk::config()?).await?;
        }
        Ok(())
    })
    .await
}
