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
/// What an error says when something new is not ready yet, and how long that may take. Helm does
/// not wait for a chart's own CRDs.
const GROWING_PAINS: [(&str, Duration); 2] = [
    ("failed calling webhook", Duration::from_mins(3)),
    ("ensure CRDs are installed first", Duration::from_secs(20)),
];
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

async fn patiently(attempt: impl AsyncFn() -> Result<()>) -> Result<()> {
    let since = Instant::now();
    loop {
        let Err(error) = attempt().await else { return Ok(()) };
        let log = error.downcast_ref::<Failure>().and_then(|failure| failure.log.as_ref());
        let said = format!("{error:#} {}", log.map(|log| log.lines.concat()).unwrap_or_default());
        if !GROWING_PAINS
            .iter()
            .any(|(sign, limit)| said.contains(sign) && since.elapsed() < *limit)
        {
            return Err(error);
        }
        tokio::time::sleep(PAUSE).await;
    }
}
