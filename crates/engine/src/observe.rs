//! Gathers the inventory.

use futures::{StreamExt as _, stream};
use kubewright_node::{Answer, ClusterId, ClusterReport, Fact, NodeName, NodeReport, Request};
use kubewright_plan::{Formation, Inventory, Record};

use crate::executor::CONCURRENCY;
use crate::{Error, Provider, agent};

/// Asks the provider, then every running machine, then the API. It changes nothing.
pub async fn observe<P: Provider>(
    provider: &P,
    record: Option<&Record>,
) -> Result<Inventory<P::Infrastructure>, Error> {
    let mut inventory = list(provider, record).await?;
    let Some(record) = record else { return Ok(inventory) };
    let running = inventory.machines.iter().filter(|(_, machine)| machine.running);
    inventory.reports = stream::iter(running)
        .map(async |(node, _)| (node.clone(), report(provider, &record.id, node).await))
        .buffer_unordered(CONCURRENCY)
        .collect()
        .await;
    if matches!(record.formation, Formation::Formed { .. }) {
        inventory.cluster = survey(provider, &record.id, &inventory).await;
    }
    Ok(inventory)
}

/// Asks the provider alone.
pub async fn list<P: Provider>(
    provider: &P,
    record: Option<&Record>,
) -> Result<Inventory<P::Infrastructure>, Error> {
    let listing = || provider.observe(record);
    Ok(Inventory::of(crate::executor::retrying(listing, |_| {}).await.map_err(Error::Observe)?))
}

pub(crate) async fn report(
    provider: &impl Provider,
    cluster: &ClusterId,
    node: &NodeName,
) -> Fact<NodeReport> {
    match agent::try_call(provider, cluster, node, Request::Report).await {
        Ok(Some(Answer::Node(report))) => Fact::Present(*report),
        Ok(Some(_)) => Fact::Unknown("its agent answered another question".to_owned()),
        Ok(None) => Fact::Absent,
        Err(failure) => Fact::Unknown(failure.cause),
    }
}

async fn survey<P: Provider>(
    provider: &P,
    cluster: &ClusterId,
    inventory: &Inventory<P::Infrastructure>,
) -> Fact<(NodeName, ClusterReport)> {
    let mut cause = "no API server is ready".to_owned();
    for (node, _) in inventory
        .reports
        .iter()
        .filter(|(_, report)| report.present().is_some_and(NodeReport::api_ready))
    {
        match agent::call(provider, cluster, node, Request::Survey).await {
            Ok(Answer::Cluster(survey)) => return Fact::Present((node.clone(), *survey)),
            Ok(_) => cause = format!("the agent on {node} answered another question"),
            Err(failure) => cause = failure.cause,
        }
    }
    Fact::Unknown(cause)
}
