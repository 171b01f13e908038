//! The user's manifests, and Helm's releases. All that we know of them is kept in the cluster, so
//! it is in every backup and any control plane can answer.

mod drift;
pub(crate) mod helm;
mod kinds;
pub(crate) mod manifests;
mod releases;

use std::time::Duration;

use anyhow::Result;
use kubewright_node::Failure;
use kubewright_node::addons::Installed;
use tokio::time::Instant;

use self::kinds::Kinds;
use crate::cluster::admin;
use crate::wait;

const SURVEY_LIMIT: Duration = Duration::from_mins(2);
/// The requests that are under way at once.
const AT_ONCE: usize = 8;
/// A chart that was installed a moment ago may have a webhook whose pods are still starting.
const WEBHOOK_PATIENCE: Duration = Duration::from_mins(3);
const PAUSE: Duration = Duration::from_secs(5);

pub(crate) async fn survey() -> Result<Installed> {
    wait::within(
        "the add-ons to be listed",
        SURVEY_LIMIT,
        Box::pin(async {
            let kinds = Kinds::new(admin().await?);
            let (releases, foreign) = releases::survey(&kinds).await?;
            Ok(Installed { releases, foreign, objects: manifests::survey(&kinds).await? })
        }),
    )
    .await
}

async fn despite_webhooks(attempt: impl AsyncFn() -> Result<()>) -> Result<()> {
    let deadline = Instant::now() + WEBHOOK_PATIENCE;
    loop {
        let Err(error) = attempt().await else { return Ok(()) };
        let log = error.downcast_ref::<Failure>().and_then(|failure| failure.log.as_ref());
        let said = format!("{error:#} {}", log.map(|log| log.lines.concat()).unwrap_or_default());
        if !said.contains("failed calling webhook") {
            return Err(error);
        }
        if Instant::now() > deadline {
            let hint = "the webhook's pods do not answer; once they do, run the command again";
            return Err(Failure::permanent(said.trim()).with_hint(hint).into());
        }
        tokio::time::sleep(PAUSE).await;
    }
}
