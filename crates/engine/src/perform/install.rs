//! The steps that put programs on a node.

use kubewright_node::{Cpu, NodeName, Request};
use kubewright_plan::Summary;
use kubewright_store::Backend;
use tokio_util::sync::CancellationToken;

use super::{Round, out_of_order};
use crate::{Error, Event, Parcel, Provider, agent, software};

/// All share one link, so more at once would only make each take longer.
pub(super) const UPLOADS_AT_ONCE: usize = 4;

impl<P: Provider, B: Backend> Round<'_, P, B> {
    pub(super) async fn install_agent(
        &self,
        node: &NodeName,
        cpu: Cpu,
        summary: &Summary,
        halt: &CancellationToken,
    ) -> Result<(), Error> {
        let agents = &self.application()?.kit.agents;
        let binary = agents.get(&cpu).ok_or_else(|| out_of_order("an agent"))?;
        self.on_nodes(summary, halt, || agent::install(self.engine.provider, node, binary)).await
    }

    pub(super) async fn install_software(
        &self,
        node: &NodeName,
        cpu: Cpu,
        summary: &Summary,
        halt: &CancellationToken,
    ) -> Result<(), Error> {
        let progress = &|text: &str| (self.events)(Event::Progress(summary, text));
        let parcels = self.parcels(cpu, summary, halt).await?;
        let record = self.state().await?.record;
        self.on_nodes(summary, halt, async || {
            let _turn = self.uploads.acquire().await;
            software::deliver(self.engine.provider, &record.id, node, &parcels, progress).await
        })
        .await?;

        progress("installing");
        let config = self.application()?.intent.node_config(&record, self.topology()?, node);
        let parts = parcels.into_iter().map(|parcel| parcel.part).collect();
        self.call(node, Request::Install { config: Box::new(config), parts }, summary, halt).await
    }

    /// Found once a round. The checksums of downloads are pinned before any node uses them.
    async fn parcels(
        &self,
        cpu: Cpu,
        summary: &Summary,
        halt: &CancellationToken,
    ) -> Result<Vec<Parcel>, Error> {
        let mut found = self.parcels.lock().await;
        if let Some(parcels) = found.get(&cpu) {
            return Ok(parcels.clone());
        }
        let progress = &|text: &str| (self.events)(Event::Progress(summary, text));
        let software = &self.application()?.kit.software;
        let pins = self.state().await?.record.checksums;
        let parcels =
            self.on_nodes(summary, halt, || software.parcels(cpu, &pins, progress)).await?;
        let downloads = parcels.iter().map(|parcel| &parcel.part).filter(|part| part.url.is_some());
        let checksums = downloads.map(|part| (part.name.clone(), part.sha256.clone()));
        self.update(|record| record.checksums.extend(checksums)).await?;
        Ok(found.entry(cpu).or_insert(parcels).clone())
    }
}
