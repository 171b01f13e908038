//! `output`: the ids and addresses that other tools need.

use std::net::Ipv4Addr;

use kubewright_engine::Provider;
use kubewright_node::{ClusterId, NodeName, Role};
use kubewright_plan::{Infrastructure as _, Record};
use serde::Serialize;

use crate::args::Reporting;
use crate::error::Result;
use crate::project::Project;
use crate::providers::{self, with_provider};
use crate::show;

#[derive(Serialize)]
struct Outputs<'a> {
    name: &'a str,
    id: &'a ClusterId,
    provider: &'a str,
    version: &'a str,
    api: Option<String>,
    nodes: Vec<Node>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    name: NodeName,
    role: Role,
    pool: Option<String>,
    /// Where its SSH server is, if it has one.
    address: Option<String>,
    private_address: Ipv4Addr,
}

pub(super) async fn output(project: &Project, reporting: Reporting) -> Result<()> {
    let record = &project.record().await?;
    let connection = providers::connect(project).await?;
    let outputs = with_provider!(connection, |provider| gather(provider, record))?;
    show::report(reporting, &outputs, show::to_yaml)
}

async fn gather<'a>(provider: &impl Provider, record: &'a Record) -> Result<Outputs<'a>> {
    let infrastructure = provider.observe(Some(record)).await?;
    let nodes = infrastructure.machines().into_iter().map(|(name, machine)| Node {
        role: machine.seat.role(),
        pool: machine.seat.pool().map(str::to_owned),
        address: provider.address(record, &name),
        private_address: machine.address,
        name,
    });
    Ok(Outputs {
        name: &record.name,
        id: &record.id,
        provider: &record.provider,
        version: &record.release.kubernetes,
        api: infrastructure.api().map(|api| api.url()),
        nodes: nodes.collect(),
    })
}
